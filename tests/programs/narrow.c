/* A 32-bit x86 program that lives in its vDSO. It needs no C library, so any gcc can build it. */
#define AT_SYSINFO 32
#define GETPID 20

__asm__(".globl _start\n_start: push %esp\ncall begin");

void begin(unsigned long *word)
{
    for (word += *word + 2; *word; word++)
        continue;
    for (word++; *word != AT_SYSINFO; word += 2)
        continue;
    for (;;) {
        long call = GETPID;
        __asm__ volatile("call *%1" : "+a"(call) : "r"(word[1]) : "memory");
    }
}
