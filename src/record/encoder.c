#include "record/encoder.h"

uint32_t encode_module(struct journal_writer *writer, const struct module_description *module)
{
    uint64_t fields[MODULE_FIELDS] = {
        [MODULE_FLAGS] = module->flags,
        [MODULE_FILE_SIZE] = module->file_size,
        [MODULE_FILE_TIME] = module->file_time,
        [MODULE_CODE_HASH] = module->code_hash,
    };
    fields[MODULE_PATH] = journal_define_text(writer, module->path);
    fields[MODULE_BUILD_ID] =
        journal_define_string(writer, module->build_id, module->build_id_size);
    fields[MODULE_CONTENT] = journal_define_string(writer, module->content, module->content_size);
    fields[MODULE_STAND_IN] = journal_define_text(writer, module->stand_in);
    return journal_define(writer, RECORD_MODULE, fields, MODULE_FIELDS);
}

void encode_sample(struct journal_writer *writer, const struct sampled_stack *stack,
                   uint64_t time_ns, uint64_t weight_ns)
{
    const struct journal_header *header = writer->journal->header;
    const uint64_t fields[SAMPLE_FIELDS] = {
        [SAMPLE_CALLERS] = stack->callers,
        [SAMPLE_ADDRESS] = stack->leaf_address,
        [SAMPLE_MODULE] = stack->leaf_module,
        [SAMPLE_FLAGS] = stack->flags,
        [SAMPLE_WEIGHT] = header && weight_ns == header->period_ns ? 0 : weight_ns,
    };
    journal_event(writer, RECORD_SAMPLE, time_ns, fields, SAMPLE_FIELDS);
}
