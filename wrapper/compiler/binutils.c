/* Assemblers, linkers and the other tools that compilers run. */
#include "wrapper/compiler/family.h"

static const struct known_program programs[] = {
    {"as *-as", "GNU assembler", TRAITS_OF_TOOL},
    {"ld ld.bfd *-ld *-ld.bfd", "GNU ld ", TRAITS_OF_TOOL},
    {"ld.gold *-ld.gold", "GNU gold", TRAITS_OF_TOOL},
    {"lld ld.lld ld64.lld", "LLD_VERSION", TRAITS_OF_TOOL},
    {"mold ld.mold", "MOLD_JOBS", TRAITS_OF_TOOL | 1U << PROGRAM_LEAVES_CHILD},
    {"ld ld-classic *-ld", "@(#)PROGRAM:ld\ndependency_info", TRAITS_OF_TOOL},
    {"dsymutil *-dsymutil", "archived DWARF debug symbol files", TRAITS_OF_TOOL},
    {"llvm-mc", "llvm machine code playground", TRAITS_OF_TOOL},
    {"llvm-symbolizer", "llvm-symbolizer", TRAITS_OF_TOOL},
    {"lipo *-lipo", "verify_arch", TRAITS_OF_TOOL},
    {"objcopy *-objcopy", "--extract-dwo", TRAITS_OF_TOOL},
    {ANY_NAME, "Assembler messages:\n.linkonce is not supported\nGNU assembler", TRAITS_OF_TOOL},
    {ANY_NAME, "LDEMULATION\nGNU ld \ncannot find entry symbol", TRAITS_OF_TOOL},
    {ANY_NAME, "GNU gold\nsplit_stack_adjust_size", TRAITS_OF_TOOL},
    {ANY_NAME, "LLD_IN_TEST\nlld is a generic driver", TRAITS_OF_TOOL},
    {ANY_NAME, "LLD_IN_TEST\nliblldELF", TRAITS_OF_TOOL},
    {ANY_NAME, "mold: supported targets\nMOLD_DEBUG", TRAITS_OF_TOOL | 1U << PROGRAM_LEAVES_CHILD},
    {0},
};

const struct compiler_family family_binutils = {.name = "binutils", .programs = programs};
