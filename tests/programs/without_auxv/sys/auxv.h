#error "uClibc 0.9.32 has no sys/auxv.h"
