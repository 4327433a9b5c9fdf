#include "wrapper/mentions/main_arguments.h"

#include "cache/util/files.h"
#include "wrapper/compiler/elf.h"

enum { EM_X86_64 = 62, START_SIZE = 64, PROLOGUE_SIZE = 96 };
enum { RDX = 2, REX_B = 1, REX_R = 4, DIRECT = 3 };

static int64_t signed_at(const unsigned char *bytes) {
    return (int32_t)(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24);
}

/* The start code puts it in %rdi for the C library. 0 if it is not found. */
static uint64_t address_of_main(int fd) {
    unsigned char code[START_SIZE];
    uint64_t start = elf_entry(fd);
    if (!elf_read_loaded(fd, start, code, sizeof code))
        return 0;
    for (size_t i = 0; i + 7 <= sizeof code; i++) {
        if (!memcmp(code + i, "\x48\x8d\x3d", 3)) /* lea main(%rip), %rdi */
            return start + i + 7 + (uint64_t)signed_at(code + i + 3);
        if (!memcmp(code + i, "\x48\xc7\xc7", 3)) /* mov $main, %rdi */
            return (uint64_t)signed_at(code + i + 3);
    }
    return 0;
}

/* Instructions are not decoded. This looks for the bytes of one that reads %rdx, before those of
 * one that sets it. */
static bool reads_rdx(const unsigned char *code, size_t size) {
    for (size_t i = 0; i + 3 <= size; i++) {
        unsigned rex = code[i], opcode = code[i + 1], mode = code[i + 2] >> 6;
        if (!memcmp(code + i, "\x31\xd2", 2))
            return false;
        if ((rex & 0xf8) != 0x48 || !opcode ||
            !strchr("\x39\x3b\x63\x83\x85\x89\x8b\x8d", (int)opcode))
            continue;
        bool is_register = (code[i + 2] >> 3 & 7) == RDX && !(rex & REX_R) && opcode != 0x83;
        bool is_operand = (code[i + 2] & 7) == RDX && !(rex & REX_B);
        bool sets_operand = opcode == 0x89 && mode == DIRECT;
        bool sets_register = opcode == 0x63 || opcode == 0x8b || opcode == 0x8d;
        if ((is_operand && !sets_operand) || (is_register && !sets_register))
            return true;
        if (is_operand || is_register)
            return false;
    }
    return false;
}

bool main_takes_variables(int fd) {
    char head[64];
    unsigned char code[PROLOGUE_SIZE];
    size_t got;
    if (!read_at(fd, head, sizeof head, 0, &got) ||
        elf_machine((struct bytes){head, got}) != EM_X86_64)
        return false;
    uint64_t address = address_of_main(fd);
    return address && elf_read_loaded(fd, address, code, sizeof code) &&
           reads_rdx(code, sizeof code);
}
