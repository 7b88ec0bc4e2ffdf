#include "model/metrics.h"

#define METRIC_ROW(id, name, help, ...) {name, __VA_ARGS__},

const struct metric metrics[METRICS] = {METRIC_ROWS(METRIC_ROW)};
