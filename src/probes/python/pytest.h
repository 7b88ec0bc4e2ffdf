/* pytest's running test. */
#pragma once

void pytest_start(void);
