/* Steps in which clang compiles HIP or CUDA, called directly or by hipcc.
 *
 * Such a step reads its source once for the host and once for each GPU. It differs from a C++
 * compile in two ways. Its object holds device code, which may be in a form that cannot be
 * searched. And it may name symbols after its unit id, which clang hashes from every argument as it
 * was typed and from the source's path. Objects that are linked together need different ids. */
#pragma once

#include "wrapper/step/infer.h"

/* Whether it turns one such source into an object, with known flags alone. */
bool gpu_is_plain_compile(const struct step *step);
/* Whether its device code is to be linked with that of other sources. */
bool gpu_links_device_code(const struct step *step);

/* Whether an output has device code that is compressed or packed into bits, so that a search for a
 * path or a name proves nothing. */
bool gpu_hides_text(const struct step *step, int output);
/* Whether it may have intermediate code that notes how far into the text an asm statement is. */
bool gpu_keeps_offsets(const struct step *step, int output);

enum id_use {
    ID_UNUSED,
    ID_OF_WORDS, /* The result depends on how the command is spelled. */
    ID_OF_PATH,  /* And on the real path of the source; newer clangs do not resolve it. */
};

enum id_use gpu_id_use(const struct step *step, const struct finished_run *run);
/* With -fuse-cuid=none, clang names static symbols after the inode of their file instead. */
bool gpu_uses_inodes(const struct step *step, const struct finished_run *run);

/* At fixed names, a/k.hip and b/k.hip of two projects have one path, and may have one command. So
 * they get one more flag for clang to hash, which does nothing else. It is a digest of the
 * preprocessed text of all passes.
 *
 * Sets `*flag` to that, or to NULL if no id is expected in the result. Fails if the preprocessor
 * does. */
bool gpu_distinguish_unit(const struct step *step, const char **flag);
/* Whether a file that was compiled without that flag turns out to have needed it. */
bool gpu_output_has_id(const char *path);
/* Whether a symbol will be named after the source's absolute path, and no flag can change that. */
bool gpu_names_module_by_path(const struct step *step);
