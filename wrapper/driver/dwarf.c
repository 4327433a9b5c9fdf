/* The numbers are those of the DWARF 4 standard. */
#include "wrapper/driver/types.h"

#include "cache/util/paths.h"
#include "cache/util/table.h"
#include "wrapper/compiler/elf.h"

enum { MOST_ABBREVIATIONS = 1 << 16, MOST_DEPTH = 256 };
/* clang-format off */
enum {
    TAG_ARRAY = 0x01,         TAG_CLASS = 0x02,          TAG_ENUMERATION = 0x04,
    TAG_PARAMETER = 0x05,     TAG_MEMBER = 0x0d,         TAG_POINTER = 0x0f,
    TAG_REFERENCE = 0x10,     TAG_STRUCTURE = 0x13,      TAG_TYPEDEF = 0x16,
    TAG_UNION = 0x17,         TAG_INHERITANCE = 0x1c,    TAG_SUBRANGE = 0x21,
    TAG_BASE = 0x24,          TAG_CONST = 0x26,          TAG_SUBPROGRAM = 0x2e,
    TAG_TEMPLATE_TYPE = 0x2f, TAG_TEMPLATE_VALUE = 0x30, TAG_VOLATILE = 0x35,
    TAG_RESTRICT = 0x37,      TAG_NAMESPACE = 0x39,      TAG_RVALUE_REFERENCE = 0x42,
};
enum {
    AT_NAME = 0x03,        AT_BYTE_SIZE = 0x0b,       AT_BIT_OFFSET = 0x0c,
    AT_BIT_SIZE = 0x0d,    AT_CONST_VALUE = 0x1c,     AT_UPPER_BOUND = 0x2f,
    AT_COUNT = 0x37,       AT_MEMBER_LOCATION = 0x38, AT_LINE = 0x3b,
    AT_DECLARATION = 0x3c, AT_ENCODING = 0x3e,        AT_SPECIFICATION = 0x47,
    AT_TYPE = 0x49,        AT_DATA_BIT_OFFSET = 0x6b, AT_LIMIT,
};
enum {
    FORM_ADDRESS = 0x01,       FORM_BLOCK2 = 0x03,         FORM_BLOCK4 = 0x04,
    FORM_DATA2 = 0x05,         FORM_DATA4 = 0x06,          FORM_DATA8 = 0x07,
    FORM_STRING = 0x08,        FORM_BLOCK = 0x09,          FORM_BLOCK1 = 0x0a,
    FORM_DATA1 = 0x0b,         FORM_FLAG = 0x0c,           FORM_SDATA = 0x0d,
    FORM_STRING_OFFSET = 0x0e, FORM_UDATA = 0x0f,          FORM_REFERENCE_ADDRESS = 0x10,
    FORM_REFERENCE4 = 0x13,    FORM_SECTION_OFFSET = 0x17, FORM_EXPRESSION = 0x18,
    FORM_PRESENT = 0x19,
};
/* clang-format on */
enum { ENCODING_FLOAT = 4 };

/* A little-endian number of at most 8 bytes. */
static uint64_t get_fixed(struct reader *reader, size_t size) {
    uint64_t value = 0;
    reader->failed |= size > (size_t)(reader->end - reader->next) || size > sizeof value;
    for (size_t i = 0; i < size && !reader->failed; i++)
        value |= (uint64_t)(unsigned char)*reader->next++ << 8 * i;
    return value;
}

/* The functions of the SYCL standard that take a kernel. */
static const char kernel_takers[] = "single_task<* parallel_for<* parallel_for_work_group<*";

struct dwarf {
    struct arena *arena;
    struct bytes info, strings;
    struct reader *abbreviations; /* By code, each at its tag. */
    size_t address_size;
    struct table by_offset;
    struct types *types;
};

/* One debugging information entry. */
struct entry {
    uint64_t offset, tag;
    const char *name;
    bool has_children;
    bool has[AT_LIMIT]; /* A number or a reference, and not an expression. */
    uint64_t values[AT_LIMIT];
};

/* What the children of an entry belong to. */
struct scope {
    struct type *type;
    bool is_sycl, is_in_namespace, takes_kernel;
};

/* Any LEB128 number, of which the low 64 bits are kept. */
static uint64_t get_variable(struct reader *reader, bool is_signed) {
    uint64_t value = 0, byte, shift = 0;
    do {
        byte = get_fixed(reader, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static void skip(struct reader *reader, uint64_t size) {
    reader->failed |= size > (size_t)(reader->end - reader->next);
    reader->next += reader->failed ? 0 : size;
}

static const char *get_text(struct reader *reader) {
    const char *text = reader->next;
    skip(reader, strnlen(text, (size_t)(reader->end - text)) + 1);
    return reader->failed ? "" : text;
}

static void read_abbreviations(struct dwarf *dwarf, struct reader reader) {
    dwarf->abbreviations = ARENA_NEW(dwarf->arena, struct reader, MOST_ABBREVIATIONS);
    for (uint64_t code; (code = get_variable(&reader, false)) && code < MOST_ABBREVIATIONS;) {
        dwarf->abbreviations[code] = reader;
        get_variable(&reader, false);
        skip(&reader, 1);
        while (get_variable(&reader, false) + get_variable(&reader, false))
            ;
    }
}

/* Returns whether it is a number. Text goes to `*text`. */
static bool read_value(const struct dwarf *dwarf, struct reader *reader, uint64_t form,
                       uint64_t *value, const char **text) {
    static const unsigned char sizes[] = {
        [FORM_DATA1] = 1,      [FORM_FLAG] = 1,           [FORM_DATA2] = 2,
        [FORM_DATA4] = 4,      [FORM_DATA8] = 8,          [FORM_REFERENCE_ADDRESS] = 4,
        [FORM_REFERENCE4] = 4, [FORM_SECTION_OFFSET] = 4,
    };
    struct reader strings = reader_of(dwarf->strings);
    switch (form) {
    case FORM_SDATA:
    case FORM_UDATA:
        *value = get_variable(reader, form == FORM_SDATA);
        return true;
    case FORM_PRESENT:
        *value = 1;
        return true;
    case FORM_STRING:
        *text = get_text(reader);
        return false;
    case FORM_STRING_OFFSET:
        skip(&strings, get_fixed(reader, 4));
        *text = get_text(&strings);
        return false;
    case FORM_ADDRESS:
        skip(reader, dwarf->address_size);
        return false;
    case FORM_BLOCK1:
    case FORM_BLOCK2:
    case FORM_BLOCK4:
        skip(reader, get_fixed(reader, form == FORM_BLOCK1 ? 1 : form == FORM_BLOCK2 ? 2 : 4));
        return false;
    case FORM_BLOCK:
    case FORM_EXPRESSION:
        skip(reader, get_variable(reader, false));
        return false;
    default:
        reader->failed |= form >= COUNT(sizes) || !sizes[form];
        *value = reader->failed ? 0 : get_fixed(reader, sizes[form]);
        return true;
    }
}

/* Its tag is 0 at the end of a list of children. */
static void read_entry(const struct dwarf *dwarf, struct reader *reader, struct entry *entry) {
    *entry = (struct entry){.offset = (uint64_t)(reader->next - dwarf->info.data)};
    uint64_t code = get_variable(reader, false);
    reader->failed |= code >= MOST_ABBREVIATIONS || (code && !dwarf->abbreviations[code].next);
    if (!code || reader->failed)
        return;
    struct reader forms = dwarf->abbreviations[code];
    entry->tag = get_variable(&forms, false);
    entry->has_children = get_fixed(&forms, 1);
    for (uint64_t attribute; (attribute = get_variable(&forms, false));) {
        uint64_t value = 0;
        const char *text = NULL;
        bool is_number = read_value(dwarf, reader, get_variable(&forms, false), &value, &text);
        if (attribute == AT_NAME) {
            entry->name = text;
        } else if (attribute < AT_LIMIT) {
            entry->has[attribute] = is_number;
            entry->values[attribute] = value;
        }
    }
}

/* An entry may be referred to before it is read. */
static struct type *type_at(struct dwarf *dwarf, uint64_t offset) {
    struct bytes key = VARIABLE_BYTES(offset);
    struct type *type = table_get(&dwarf->by_offset, key);
    if (!type) {
        type = ARENA_NEW(dwarf->arena, struct type, 1);
        table_put(dwarf->arena, &dwarf->by_offset, key, type);
        types_add(dwarf->arena, dwarf->types, type);
    }
    return type;
}

static struct type *type_of(struct dwarf *dwarf, const struct entry *entry) {
    return entry->has[AT_TYPE] ? type_at(dwarf, entry->values[AT_TYPE]) : NULL;
}

static enum type_kind kind_of(const struct entry *entry) {
    switch (entry->tag) {
    case TAG_ARRAY:
        return TYPE_ARRAY;
    case TAG_CLASS:
    case TAG_STRUCTURE:
    case TAG_UNION:
        return entry->values[AT_DECLARATION] ? TYPE_UNKNOWN : TYPE_RECORD;
    case TAG_ENUMERATION:
    case TAG_BASE:
        return entry->tag == TAG_BASE && entry->values[AT_ENCODING] == ENCODING_FLOAT
                   ? TYPE_FLOAT
                   : TYPE_INTEGER;
    case TAG_POINTER:
        return TYPE_POINTER;
    case TAG_REFERENCE:
    case TAG_RVALUE_REFERENCE:
        return TYPE_REFERENCE;
    case TAG_TYPEDEF:
    case TAG_CONST:
    case TAG_VOLATILE:
    case TAG_RESTRICT:
        return TYPE_ALIAS;
    default:
        return TYPE_UNKNOWN;
    }
}

static struct type *read_type(struct dwarf *dwarf, const struct entry *entry, struct scope scope) {
    struct type *type = type_at(dwarf, entry->offset);
    type->kind = kind_of(entry);
    type->name = entry->name;
    type->size = 8 * entry->values[AT_BYTE_SIZE];
    type->count = 1;
    type->line = entry->values[AT_LINE];
    type->is_closure = entry->tag == TAG_CLASS && !entry->name;
    type->inner = type_of(dwarf, entry);
    type->is_sycl = scope.is_sycl;
    type->is_in_namespace = scope.is_in_namespace;
    return type;
}

/* A static member has no place, and a virtual base none that is fixed. */
static void add_member(struct dwarf *dwarf, const struct entry *entry, struct type *record) {
    const uint64_t *values = entry->values;
    struct part part = {entry->name ? entry->name : "", type_of(dwarf, entry),
                        8 * values[AT_MEMBER_LOCATION] + values[AT_DATA_BIT_OFFSET],
                        values[AT_BIT_SIZE], .line = values[AT_LINE]};
    /* The older form counts from the most significant bit of the unit that holds the field. */
    if (entry->has[AT_BIT_OFFSET])
        part.offset += 8 * values[AT_BYTE_SIZE] - values[AT_BIT_OFFSET] - part.width;
    if (!values[AT_DECLARATION] && (entry->tag == TAG_MEMBER || entry->has[AT_MEMBER_LOCATION]))
        *ARENA_PUSH(dwarf->arena, record->members, record->member_count) = part;
}

static void add_to_type(struct dwarf *dwarf, const struct entry *entry, struct type *type) {
    const uint64_t *values = entry->values;
    if (entry->tag == TAG_MEMBER || entry->tag == TAG_INHERITANCE)
        add_member(dwarf, entry, type);
    else if (entry->tag == TAG_SUBRANGE)
        type->count *= entry->has[AT_UPPER_BOUND] ? values[AT_UPPER_BOUND] + 1 : values[AT_COUNT];
    else if (entry->tag == TAG_SUBPROGRAM && entry->name)
        type->is_closure |= !type->name && after_prefix(entry->name, "operator()");
    else if (entry->tag == TAG_TEMPLATE_TYPE || entry->tag == TAG_TEMPLATE_VALUE)
        *ARENA_PUSH(dwarf->arena, type->arguments, type->argument_count) = (struct part){
            entry->name ? entry->name : "", type_of(dwarf, entry),
            .has_value = entry->has[AT_CONST_VALUE], .value = (uint32_t)values[AT_CONST_VALUE]};
}

/* Returns the scope of its children. */
static struct scope take_entry(struct dwarf *dwarf, const struct entry *entry, struct scope outer) {
    struct scope inner = {NULL, outer.is_sycl, outer.is_in_namespace, false};
    if (outer.type)
        add_to_type(dwarf, entry, outer.type);
    if (kind_of(entry)) {
        inner.type = read_type(dwarf, entry, outer);
    } else if (entry->tag == TAG_NAMESPACE && entry->name) {
        inner.is_sycl |= !strcmp(entry->name, "sycl");
        inner.is_in_namespace = true;
    } else if (entry->tag == TAG_SUBPROGRAM) {
        inner.takes_kernel = entry->name && matches_any(entry->name, kernel_takers);
    } else if (entry->tag == TAG_PARAMETER && outer.takes_kernel && entry->has[AT_TYPE]) {
        type_of(dwarf, entry)->is_argument = true;
    }
    /* A definition that stands apart from its declaration takes that one's name and place. */
    if (inner.type && entry->has[AT_SPECIFICATION]) {
        struct type *declared = type_at(dwarf, entry->values[AT_SPECIFICATION]);
        inner.type->name = declared->name;
        inner.type->is_closure = false;
        inner.is_sycl = inner.type->is_sycl = declared->is_sycl;
        *declared = (struct type){TYPE_ALIAS, .inner = inner.type};
    } else if (!inner.type && entry->values[AT_DECLARATION] &&
               (entry->tag == TAG_CLASS || entry->tag == TAG_STRUCTURE ||
                entry->tag == TAG_UNION)) {
        read_type(dwarf, entry, outer);
    }
    return inner;
}

bool types_from_dwarf(struct arena *arena, struct bytes object, struct types *types) {
    struct dwarf dwarf = {arena, elf_section(arena, object, ".debug_info"),
                          elf_section(arena, object, ".debug_str"), .types = types};
    struct reader reader = reader_of(dwarf.info);
    struct scope scopes[MOST_DEPTH] = {0};
    struct entry entry;
    size_t depth = 0;
    *types = (struct types){0};
    /* A source that declares nothing has no debug information. */
    if (!dwarf.info.size)
        return elf_section(arena, object, ".strtab").size;
    read_abbreviations(&dwarf, reader_of(elf_section(arena, object, ".debug_abbrev")));
    /* An object has one unit, so an offset in the unit is one in the section. */
    skip(&reader, 4);
    bool is_known = get_fixed(&reader, 2) == 4;
    skip(&reader, 4);
    dwarf.address_size = get_fixed(&reader, 1);
    do {
        read_entry(&dwarf, &reader, &entry);
        struct scope inner = take_entry(&dwarf, &entry, scopes[depth]);
        if (entry.has_children)
            scopes[++depth] = inner;
        else if (!entry.tag && depth)
            depth--;
    } while (is_known && depth && depth + 1 < MOST_DEPTH && !reader.failed);
    return is_known && !depth && !reader.failed;
}
