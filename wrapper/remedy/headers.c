/* C++ that uses a name from a standard header which it got only through another header.
 *
 * C is left alone: there, a header that is included first would decide the library's features
 * before the source could define _GNU_SOURCE or its kin. */
#include "wrapper/remedy/search.h"

#include "cache/util/files.h"
#include "wrapper/step/preprocessor_check.h"

enum { TEXT_LIMIT = 16 << 20 };

static const struct header {
    const char *name;
    bool is_of_c; /* Its names may also be used without std::. */
    const char *declares;
} headers[] = {
    {"cstdint", true,
     "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t "
     "intmax_t uintmax_t int_fast* uint_fast* int_least* uint_least* INT8_* INT16_* INT32_* "
     "INT64_* UINT8_* UINT16_* UINT32_* UINT64_* INTPTR_MAX UINTPTR_MAX SIZE_MAX"},
    {"cstddef", true, "size_t ptrdiff_t max_align_t offsetof NULL"},
    {"cassert", true, "assert"},
    {"cctype", true, "isalnum isalpha isdigit isprint isspace isupper isxdigit tolower toupper"},
    {"cerrno", true, "errno EDOM EINTR EINVAL ENOENT ENOMEM ERANGE"},
    {"cfloat", true, "DBL_EPSILON DBL_MAX DBL_MIN FLT_EPSILON FLT_MAX FLT_MIN"},
    {"climits", true,
     "CHAR_BIT INT_MAX INT_MIN LLONG_MAX LLONG_MIN LONG_MAX LONG_MIN SHRT_MAX UCHAR_MAX UINT_MAX "
     "ULLONG_MAX ULONG_MAX USHRT_MAX"},
    {"cmath", true, "ceil fabs floor isfinite isinf isnan pow sqrt"},
    {"cstdarg", true, "va_arg va_end va_list va_start"},
    {"cstdio", true,
     "EOF FILE fclose fflush fopen fprintf fputs fread fwrite perror printf puts snprintf sprintf "
     "sscanf stderr stdout vsnprintf"},
    {"cstdlib", true,
     "EXIT_FAILURE EXIT_SUCCESS abort atof atoi calloc exit free getenv malloc realloc strtod "
     "strtol strtoll strtoul strtoull"},
    {"cstring", true,
     "memchr memcmp memcpy memmove memset strcat strchr strcmp strcpy strerror strlen strncmp "
     "strncpy strrchr strstr"},
    {"ctime", true, "gmtime localtime mktime strftime time time_t"},
    {"algorithm", false,
     "all_of any_of binary_search clamp copy copy_if copy_n count count_if equal fill fill_n find "
     "find_if find_if_not for_each lower_bound max max_element min min_element none_of remove_if "
     "replace reverse rotate sort stable_sort transform unique upper_bound"},
    {"array", false, "array"},
    {"atomic", false, "atomic atomic_* memory_order*"},
    {"chrono", false, "chrono"},
    {"condition_variable", false, "condition_variable"},
    {"exception", false, "current_exception exception exception_ptr rethrow_exception terminate"},
    {"functional", false, "bind cref function invoke placeholders ref reference_wrapper"},
    {"iomanip", false, "put_time quoted setfill setprecision setw"},
    {"iterator", false,
     "back_inserter inserter istream_iterator istreambuf_iterator ostream_iterator"},
    {"limits", false, "numeric_limits"},
    {"memory", false,
     "addressof enable_shared_from_this make_shared make_unique shared_ptr unique_ptr weak_ptr"},
    {"mutex", false,
     "call_once lock_guard mutex once_flag recursive_mutex scoped_lock unique_lock"},
    {"numeric", false, "accumulate inner_product iota partial_sum"},
    {"optional", false, "make_optional nullopt optional"},
    {"stdexcept", false,
     "domain_error invalid_argument length_error logic_error out_of_range overflow_error "
     "range_error runtime_error"},
    {"string", false, "getline stod stoi stol string to_string"},
    {"system_error", false, "errc error_code generic_category system_category system_error"},
    {"thread", false, "this_thread thread"},
    {"tuple", false, "make_tuple tie tuple"},
    {"unordered_map", false, "unordered_map"},
    {"utility", false, "as_const exchange"},
    {"vector", false, "vector"},
};

/* Nearly every header used to bring these, so even careful authors left them out. */
static const char once_everywhere[] = "cstdint cstddef limits";

static bool lacks_name(const char *message) {
    FOR_STRINGS (
        phrase, STRINGS("does not name a", "not declared", "not been declared", "is not a member",
                        "has incomplete type", "there are no arguments to", "unknown type name",
                        "undeclared identifier", "no type named", "no member named",
                        "no template named", "undefined template", "is undefined", "has no member"))
        if (strstr(message, phrase))
            return true;
    return false;
}

static const struct header *header_of(const char *name, bool is_in_std) {
    for (const struct header *header = headers; header < headers + COUNT(headers); header++)
        if ((is_in_std || header->is_of_c) && matches_any(name, header->declares))
            return header;
    return NULL;
}

static const struct header *header_for(struct arena *arena, const struct error *error) {
    const char *message = error->message, *name = quoted_after(arena, message, "has no member \"");
    name = name ? name : quoted_after(arena, message, "'");
    name = name ? name : quoted_after(arena, message, "\"");
    if (!name || !error->file || !lacks_name(message))
        return NULL;
    const char *qualified = after_prefix(name, "const ") ? strchr(name, ' ') + 1 : name;
    qualified = after_prefix(qualified, "std::");
    bool is_in_std = qualified || strstr(message, "'std'") || strstr(message, "\"std\"");
    name = qualified ? arena_copy(arena, qualified, strcspn(qualified, "<: ")) : name;
    /* A member of a class or another namespace. */
    if (!is_in_std &&
        (strstr(message, "member") || strstr(message, " in '") || strstr(message, "in namespace")))
        return NULL;
    /* gcc says so if the name was sought by way of `using namespace std`. */
    return header_of(name, is_in_std || count_containing(error->following, "is defined in header"));
}

static struct bytes source_text(const struct step *step) {
    struct bytes text = bytes_of("");
    FOR_ARGUMENTS (argument, &step->command)
        if (argument->option->role == ROLE_INPUT && extension_is_handwritten(argument->value) &&
            read_file(step->arena, argument->value, TEXT_LIMIT, &text))
            break;
    return text;
}

static bool defines(const struct search *search, struct bytes text, const char *macro) {
    struct arena *arena = search->arena;
    return bytes_contain(text, arena_concat(arena, "define ", macro)) &&
           !search_flag(search, arena_format(arena, "-D%s*", macro));
}

/* These macros change the library's types, but only if they come before its first header. */
static bool configures_library(const struct search *search, struct bytes source) {
    const struct step *step = search->step;
    FOR_STRINGS (macro, STRINGS("_GLIBCXX_DEBUG", "_GLIBCXX_USE_CXX11_ABI", "_LIBCPP_"))
        if (defines(search, source, macro))
            return true;
    if (count_containing(step_identity(step).architectures, "64") || search_is_nvcc(search))
        return false;
    /* These matter only on 32 bits, and are usually in a header such as config.h. */
    struct strvec arguments = preprocessor_arguments(step, (struct strvec){0});
    ADD_WORDS(search->arena, &arguments, "-dM", "-w");
    struct bytes macros = ask_for_text(step, arguments, TEXT_LIMIT);
    return !macros.size || defines(search, macros, "_FILE_OFFSET_BITS") ||
           defines(search, macros, "_TIME_BITS");
}

static bool compiles_only_cxx(const struct search *search) {
    FOR_ARGUMENTS (argument, &search->step->command)
        if (argument->language == LANGUAGE_ASSEMBLY || argument->language == LANGUAGE_DIALECT ||
            (argument->language == LANGUAGE_C && !strstr(search->step->compiler.name, "++")))
            return false;
    return true;
}

static bool is_plain(const struct search *search) {
    const struct error *first = search->errors.items;
    const struct header *header = header_for(search->arena, first);
    return header &&
           (matches_any(header->name, once_everywhere) || search_is_vendored(search, first)) &&
           bytes_contain(source_text(search->step), "include");
}

void find_headers(struct search *search) {
    if (!search->errors.count || !compiles_only_cxx(search) ||
        (search->only_if_plain && !is_plain(search)))
        return;
    for (size_t i = 0; i < search->errors.count; i++) {
        const struct header *header = header_for(search->arena, &search->errors.items[i]);
        if (header)
            search_propose(search, "", arena_concat(search->arena, "-include ", header->name));
    }
    if (search->remedy->count > search->earlier_count &&
        configures_library(search, source_text(search->step)))
        search_withdraw(search);
}
