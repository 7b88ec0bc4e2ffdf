/* A Java class, which gets a hook in its main(). */
#include "fuzz.h"

#include "record/probes/java/class_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct class_hook hook = {"Any", "main", "([Ljava/lang/String;)V"};
    size_t new_size = size;
    AUTO_FREE uint8_t *changed = class_file_add_hooks(data, &new_size, "Any", &hook, 1);
    REQUIRE(!changed || new_size > size);
    return 0;
}
