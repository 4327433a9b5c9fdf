#include "wrapper/step/gpu.h"

#include "wrapper/args/gpu_dialect.h"
#include "wrapper/step/preprocessor_check.h"
#include "wrapper/step/special_includes.h"

#include <fcntl.h>
#include <limits.h>

/* Before this version, only code for a device link is known to have the id. Vendors take changes
 * early, so this is below LLVM's own number. */
enum { CLANG_ALWAYS_USES_ID = 17 };

static bool has_word(const struct command *command, const char *patterns) {
    return count_matching(command->expansion.words, patterns);
}

static bool has_gpu_source(const struct command *command) {
    return command->source && command->source->language == LANGUAGE_GPU;
}

/* This is asked of every call, so the words come first. */
static bool may_be_for_gpus(const struct step *step, const struct command *command) {
    bool has_other_source = command->source && command->source->language == LANGUAGE_OTHER;
    if (!command->opaque || (!has_other_source && command->mode != MODE_LINK))
        return false;
    return step_compiler_has(step, PROGRAM_INTEGRATED) ||
           matches_any(path_name(step->compiler.path), "amdclang amdclang++");
}

struct command step_parse_for_gpus(const struct step *step, struct command command) {
    bool is_hipcc = step_family(step)->starts_clang;
    if (!is_hipcc && !may_be_for_gpus(step, &command))
        return command;
    bool only_links = command.mode == MODE_LINK && !command_compiles(&command);
    /* Flags with no input are those that a file adds to the step. */
    if (only_links && !is_hipcc && !has_word(&command, "--hip-link") &&
        (command.input_count || !step->command.is_for_gpus))
        return command;
    struct command parsed = command_parse_as(
        step->arena, is_hipcc ? &dialect_of_hipcc : &dialect_of_gpu_clang, command.typed);
    return only_links || has_gpu_source(&parsed) ? parsed : command;
}

bool gpu_is_plain_compile(const struct step *step) {
    const struct command *command = &step->command;
    return has_gpu_source(command) && preprocessor_can_check(step) &&
           command->mode == MODE_OBJECT && !step_has(step, TRAIT_SIDE_OUTPUT);
}

bool gpu_links_device_code(const struct step *step) {
    return has_word(&step->command, "-fgpu-rdc -fcuda-rdc");
}

static bool contains_any(int fd, const char *const *texts) {
    FOR_STRINGS (text, texts)
        if (file_contains(fd, text))
            return true;
    return false;
}

static bool any_output_contains(const struct finished_run *run, const char *const *texts) {
    for (size_t i = 0; i < run->report->recording.effect_count; i++)
        if (run->effect_fds[i] >= 0 && contains_any(run->effect_fds[i], texts))
            return true;
    return false;
}

#define BITCODE "BC\xc0\xde"
#define SPIRV "\x03\x02\x23\x07"
#define COMPRESSED_BUNDLE "CCOB"
#define FAT_BINARY "\x50\xed\x55\xba"
#define PTX ".target sm_"

bool gpu_hides_text(const struct step *step, int output) {
    return has_gpu_source(&step->command) &&
           contains_any(output, STRINGS(BITCODE, SPIRV, COMPRESSED_BUNDLE, FAT_BINARY, PTX));
}

/* Bitcode lists the kinds of metadata that it may have. Each of the six letters that are sought
 * takes two groups of 6 bits, and they may start at any bit of a byte. */
static bool has_kind(struct bytes piece, void *name) {
    enum { LETTERS = 6, LETTER_BITS = 12, WHOLE_BYTES = 8 };
    for (int shift = 0; shift < CHAR_BIT; shift++) {
        unsigned char bits[WHOLE_BYTES + 2] = {0};
        for (int bit = 0; bit < LETTERS * LETTER_BITS; bit++) {
            unsigned letter = ((const unsigned char *)name)[bit / LETTER_BITS];
            unsigned groups = (letter & 31) | 32 | (letter >> 5) << 6;
            int at = shift + bit;
            bits[at / CHAR_BIT] |=
                (unsigned char)((groups >> bit % LETTER_BITS & 1) << at % CHAR_BIT);
        }
        if (memmem(piece.data, piece.size, bits + 1, WHOLE_BYTES))
            return true;
    }
    return false;
}

bool gpu_keeps_offsets(const struct step *step, int output) {
    enum { OVERLAP = 16 };
    if (!has_gpu_source(&step->command))
        return false;
    if (file_contains(output, SPIRV) ||
        (file_contains(output, COMPRESSED_BUNDLE) &&
         (gpu_links_device_code(step) || has_word(&step->command, "-emit-llvm *spirv"))))
        return true;
    /* Every module has the kind "fpmath", so its absence means another encoding. */
    return file_contains(output, BITCODE) &&
           (search_file(output, OVERLAP, has_kind, (char[]){"srcloc"}) ||
            !search_file(output, OVERLAP, has_kind, (char[]){"fpmath"}));
}

/* HIP's and CUDA's spellings of a static variable or kernel that other objects can refer to. */
static const char *const *const shared_statics =
    STRINGS(".static.", ".intern.", ".anon.", "__static__", "__intern__", "__anon__");
static const char *const *const unit_symbols = STRINGS("__hip_cuid_", "__hip_gpubin_handle_");

/* Whether the names of all symbols are in the output as plain text. */
static bool shows_symbols(const struct step *step, const struct finished_run *run) {
    const struct command *command = &step->command;
    return command->mode == MODE_OBJECT && step_output(step) &&
           !any_output_contains(run, STRINGS(COMPRESSED_BUNDLE)) &&
           !(gpu_links_device_code(step) && any_output_contains(run, STRINGS(FAT_BINARY)));
}

static bool resolved_a_source(const struct step *step, const struct finished_run *run) {
    FOR_ARGUMENTS (argument, &step->command) {
        if (argument->language != LANGUAGE_GPU)
            continue;
        FOR_FACTS (fact, &run->report->recording)
            if ((fact->asks & ASKS_OF_ENTRY) && same_file_at(fact->path, argument->value))
                return true;
    }
    return false;
}

enum id_use gpu_id_use(const struct step *step, const struct finished_run *run) {
    const struct command *command = &step->command;
    if (!has_gpu_source(command) || command->mode < MODE_ASSEMBLY ||
        (has_word(command, "-cuid=*") && !has_word(command, "-cuid=")))
        return ID_UNUSED;
    if (shows_symbols(step, run) && !any_output_contains(run, unit_symbols) &&
        !any_output_contains(run, shared_statics))
        return ID_UNUSED;
    return resolved_a_source(step, run) ? ID_OF_PATH : ID_OF_WORDS;
}

bool gpu_uses_inodes(const struct step *step, const struct finished_run *run) {
    return has_gpu_source(&step->command) && has_word(&step->command, "-fuse-cuid=none -cuid=") &&
           gpu_links_device_code(step) &&
           (!shows_symbols(step, run) || any_output_contains(run, shared_statics));
}

bool gpu_distinguish_unit(const struct step *step, const char **flag) {
    *flag = NULL;
    if (!has_gpu_source(&step->command) || step->command.mode < MODE_ASSEMBLY ||
        (!gpu_links_device_code(step) && step_identity(step).version[0] < CLANG_ALWAYS_USES_ID))
        return true;
    if (includes_special_file(step))
        return false;
    struct strvec all = preprocessor_arguments(step, (struct strvec){0}),
                  arguments = WORDS(step->arena, "-w", "-P");
    for (size_t i = 0; i < all.count; i++)
        if (!matches_any(all.items[i], "-save-temps* --save-temps*"))
            strvec_push(step->arena, &arguments, all.items[i]);
    struct capture capture;
    struct digest digest = {0};
    const struct channel *text = &capture.channels[STREAM_OUT];
    bool is_done = ask_compiler(step, arguments, &capture) &&
                   (!text->size || digest_file(text->copy, &digest));
    capture_release(&capture);
    if (is_done)
        *flag = arena_concat(step->arena, "-Uccshim_unit_", digest_hex(step->arena, digest));
    return is_done;
}

bool gpu_output_has_id(const char *path) {
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    bool has = fd >= 0 && (contains_any(fd, unit_symbols) ||
                           contains_any(fd, STRINGS("__CLANG_OFFLOAD_BUNDLE__hip-",
                                                    "__cudaRegisterLinkedBinary__nv_")));
    close_fd(&fd);
    return has;
}

bool gpu_names_module_by_path(const struct step *step) {
    const struct command *command = &step->command;
    if (!gpu_links_device_code(step) || step_family(step)->starts_clang ||
        has_word(command, "hip -xhip") || !has_word(command, "cuda -xcuda *.cu"))
        return false;
    FOR_ARGUMENTS (argument, command)
        if (argument->language == LANGUAGE_GPU && *argument->value == '/')
            return true;
    return false;
}
