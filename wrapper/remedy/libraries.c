/* Links that lack a part of the C or C++ runtime which only some toolchains keep apart. */
#include "wrapper/remedy/search.h"

/* Each also stands for its forms that end in f and l. They are those of ISO C, which no program may
 * define for itself, and those that compilers call in their place. */
static const char mathematics[] =
    "acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt "
    "ccos ccosh ceil cexp cimag clog conj copysign cos cosh cpow cproj creal csin csinh csqrt ctan "
    "ctanh erf erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb "
    "ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint "
    "nextafter nexttoward pow remainder remquo rint round roundeven scalbln scalbn sin sincos sinh "
    "sqrt tan tanh tgamma trunc";

static const struct {
    const char *flag, *symbols;
} libraries[] = {
    {"-latomic", "__atomic_* atomic_flag_* atomic_signal_fence atomic_thread_fence"},
    {"-lm", "feclearexcept fegetenv fegetexceptflag fegetround feholdexcept feraiseexcept fesetenv "
            "fesetexceptflag fesetround fetestexcept feupdateenv feenableexcept fedisableexcept "
            "__fpclassify* _ZGVb* _ZGVc* _ZGVd* _ZGVe* _ZGVn*"},
    {"-lpthread", "pthread_* __pthread_* sem_close sem_destroy sem_getvalue sem_init sem_open "
                  "sem_post sem_timedwait sem_trywait sem_unlink sem_wait call_once cnd_* mtx_* "
                  "thrd_* tss_*"},
    {"-ldl", "dladdr dladdr1 dlclose dlerror dlinfo dlmopen dlopen dlsym dlvsym"},
    {"-lrt", "aio_* lio_listio* clock_getcpuclockid clock_getres clock_gettime clock_nanosleep "
             "clock_settime mq_* shm_open shm_unlink timer_create timer_delete timer_getoverrun "
             "timer_gettime timer_settime"},
    {"-lutil", "forkpty login_tty openpty"},
    {"-lresolv", "__res_* __dn_* __b64_ntop __b64_pton ns_get16 ns_get32 ns_initparse ns_parserr"},
    {"-lanl", "gai_cancel gai_error gai_suspend getaddrinfo_a"},
    {"-lexecinfo", "backtrace backtrace_symbols backtrace_symbols_fd"},
    {"-lstdc++fs", "std::filesystem::* std::experimental::filesystem::*"},
    {"-lc++fs", "std::__1::__fs::filesystem::*"},
    {"-lstdc++exp", "std::__stacktrace_impl::* std::stacktrace_entry::*"},
};

static const char *library_of(struct arena *arena, const char *symbol) {
    const char *name = arena_copy(arena, symbol, strcspn(symbol, "@"));
    FOR_STRINGS (start, STRINGS("vtable for ", "typeinfo for "))
        name += after_prefix(name, start) ? strlen(start) : 0;
    for (size_t i = 0; i < COUNT(libraries); i++)
        if (matches_any(name, libraries[i].symbols))
            return libraries[i].flag;
    bool has_width = has_suffix(name, "f") || has_suffix(name, "l");
    return matches_any(name, mathematics) ||
                   (has_width &&
                    matches_any(arena_copy(arena, name, strlen(name) - 1), mathematics))
               ? "-lm"
               : NULL;
}

/* As GNU ld, gold, lld and mold say it; or NULL. */
static const char *undefined_in(struct arena *arena, const char *line) {
    FOR_STRINGS (start, STRINGS("undefined reference to `", "undefined reference to '",
                                "undefined reference to symbol '"))
        if (strstr(line, start))
            return quoted_after(arena, line, start);
    FOR_STRINGS (start, STRINGS("error: undefined symbol: ", "error: undefined reference: ",
                                "--no-allow-shlib-undefined: "))
        if (strstr(line, start))
            return strstr(line, start) + strlen(start);
    return NULL;
}

void find_library(struct search *search) {
    if (search->step->command.mode != MODE_LINK || search->only_if_plain ||
        search_flag(search, FLAGS_WITHOUT_RUNTIME))
        return;
    for (size_t i = 0; i < search->errors.lines.count; i++) {
        const char *symbol = undefined_in(search->arena, search->errors.lines.items[i]);
        const char *flag = symbol ? library_of(search->arena, symbol) : NULL;
        if (symbol && (!flag || search_has_tried(search, "", flag))) {
            search_withdraw(search);
            return;
        }
        if (flag)
            search_propose(search, "", flag);
    }
}
