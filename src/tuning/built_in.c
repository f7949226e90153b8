/* The tables of the folder tuning/, as strings. */
#define EMBED(name, file)                                                                                    \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n.incbin \"" TABLE_FOLDER \
            "/" file "\"\n.byte 0\n.popsection")

EMBED(built_in_cpu_table, "cpu.txt");
EMBED(built_in_gpu_table, "gpu.txt");
