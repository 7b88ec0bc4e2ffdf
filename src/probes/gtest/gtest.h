/* Names the GoogleTest test that is running. */
#pragma once

void gtest_start(void);
