/* AArch64's registers, by their DWARF numbers. */
#pragma once

enum aarch64_register {
    AARCH64_X19 = 19,
    AARCH64_FP = 29,
    AARCH64_LR,
    AARCH64_SP,
};
