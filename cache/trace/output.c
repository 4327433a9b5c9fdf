#include "cache/trace/output.h"

#include <unistd.h>

bool effect_finds_plain(const struct effect *effect, const struct stat *status) {
    if (!status->st_mode)
        return true;
    mode_t fresh = (effect->mode & 0111 ? 0777 : 0666) & ~current_umask();
    return effect->kind != EFFECT_MKDIR && S_ISREG(status->st_mode) && status->st_nlink == 1 &&
           status->st_uid == current_user() && (status->st_mode & S_IWUSR) &&
           (status->st_mode & 07777) == fresh;
}

uint64_t effect_signature(const struct stat *status) {
    uint64_t traits[] = {status->st_mode, status->st_size > 0, status->st_nlink > 1,
                         status->st_uid == current_user(), current_umask()};
    return hash_of(traits, sizeof traits, 0) | 1;
}

static bool would_replace(const struct effect *effect, const struct stat *status) {
    return effect->suits_any_file && S_ISREG(status->st_mode) && status->st_size &&
           access(effect->path, W_OK) == 0;
}

bool effect_adapt(struct effect *effect, const struct stat *status) {
    if (!effect->suits_plain ||
        !(effect_finds_plain(effect, status) || would_replace(effect, status))) {
        effect->exact_mode = true;
        return effect->before == effect_signature(status);
    }
    effect->replace = true;
    if (!effect->exact_mode)
        effect->mode = effect->mode & 0111 ? 0777 : 0666;
    return true;
}
