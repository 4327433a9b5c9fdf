/* The numbers are those of the SPIR-V specification and of NonSemantic.Shader.DebugInfo.100. */
#include "wrapper/driver/types.h"

#include "cache/util/paths.h"
#include "cache/util/strvec.h"

enum { MAGIC = 0x07230203, HEADER_WORDS = 5, MOST_IDS = 1 << 22, MOST_SCOPES = 256 };
enum { OP_STRING = 7, OP_IMPORT = 11, OP_EXTENDED = 12, OP_ENTRY_POINT = 15, OP_CONSTANT = 43 };
/* clang-format off */
enum {
    DEBUG_BASIC = 2,               DEBUG_POINTER = 3,      DEBUG_QUALIFIER = 4,
    DEBUG_ARRAY = 5,               DEBUG_VECTOR = 6,       DEBUG_TYPEDEF = 7,
    DEBUG_FUNCTION_TYPE = 8,       DEBUG_ENUM = 9,         DEBUG_COMPOSITE = 10,
    DEBUG_MEMBER = 11,             DEBUG_INHERITANCE = 12, DEBUG_TEMPLATE = 14,
    DEBUG_TEMPLATE_PARAMETER = 15, DEBUG_FUNCTION = 20,    DEBUG_BLOCK = 21,
    DEBUG_DISCRIMINATOR = 22,      DEBUG_VARIABLE = 26,    DEBUG_SUBRANGE = 201,
};
/* clang-format on */
enum { ENCODING_FLOAT = 3, TAG_CLASS = 0 };
enum {
    FLAG_DECLARATION = 1 << 4,
    FLAG_STATIC = 1 << 9,
    FLAG_REFERENCE = 1 << 11 | 1 << 12,
    FLAG_BIT_FIELD = 1 << 18,
};

/* What an id stands for. */
struct entry {
    const char *text;
    uint64_t number;
    bool is_number, is_debug_set, is_used, is_argument;
    uint32_t instruction; /* Of the debug set, or 0. */
    const uint32_t *operands;
    size_t count;
    struct type *type;
};

struct module {
    struct arena *arena;
    struct entry *entries;
    size_t count;
    struct strvec kernels;
};

/* Entry 0 is no id's, and stands for whatever is missing. */
static struct entry *entry_of(const struct module *module, uint32_t id) {
    return &module->entries[id < module->count ? id : 0];
}

static struct entry *operand(const struct module *module, const struct entry *entry, size_t index) {
    return entry_of(module, index < entry->count ? entry->operands[index] : 0);
}

static const char *text_of(const struct entry *entry) {
    return entry->text ? entry->text : "";
}

static void index_instruction(struct module *module, uint32_t opcode, const uint32_t *words,
                              size_t count) {
    size_t id_at = opcode == OP_STRING || opcode == OP_IMPORT ? 0 : 1;
    if (count < id_at + 2 || !words[id_at] || words[id_at] >= module->count)
        return;
    struct entry *entry = entry_of(module, words[id_at]);
    const char *text = opcode == OP_STRING || opcode == OP_IMPORT || opcode == OP_ENTRY_POINT
                           ? arena_copy(module->arena, words + id_at + 1, 4 * (count - id_at - 1))
                           : NULL;
    if (opcode == OP_ENTRY_POINT) {
        strvec_push(module->arena, &module->kernels, text);
    } else if (text) {
        entry->text = text;
        entry->is_debug_set =
            opcode == OP_IMPORT && after_prefix(text, "NonSemantic.Shader.DebugInfo.");
    } else if (opcode == OP_CONSTANT) {
        entry->is_number = true;
        entry->number = words[2] | (count > 3 ? (uint64_t)words[3] << 32 : 0);
    } else if (opcode == OP_EXTENDED && count >= 4 && entry_of(module, words[2])->is_debug_set) {
        *entry = (struct entry){.instruction = words[3], .operands = words + 4, .count = count - 4};
        if (words[3] >= DEBUG_BASIC && words[3] <= DEBUG_TEMPLATE)
            entry->type = ARENA_NEW(module->arena, struct type, 1);
    }
}

static bool index_module(struct module *module, struct bytes bytes) {
    size_t count = bytes.size / 4;
    uint32_t *words = ARENA_NEW(module->arena, uint32_t, count + 1);
    memcpy(words, bytes.data, 4 * count);
    if (count < HEADER_WORDS || words[0] != MAGIC || words[3] > MOST_IDS)
        return false;
    module->count = words[3] + 1;
    module->entries = ARENA_NEW(module->arena, struct entry, module->count);
    for (size_t at = HEADER_WORDS, length; at < count; at += length) {
        length = words[at] >> 16;
        if (!length || length > count - at)
            return false;
        index_instruction(module, words[at] & 0xffff, words + at + 1, length - 1);
    }
    return true;
}

static struct type *use_type(struct entry *entry) {
    entry->is_used = true;
    return entry->type;
}

static const struct entry *parent_of(const struct module *module, const struct entry *scope) {
    return scope->instruction == DEBUG_BLOCK           ? operand(module, scope, 3)
           : scope->instruction == DEBUG_DISCRIMINATOR ? operand(module, scope, 2)
           : scope->instruction == DEBUG_COMPOSITE     ? operand(module, scope, 5)
           : scope->instruction == DEBUG_TEMPLATE      ? operand(module, scope, 0)
                                                       : entry_of(module, 0);
}

static void add_member(const struct module *module, struct type *type, const struct entry *member) {
    struct part part = {.name = ""};
    if (member->instruction == DEBUG_MEMBER) {
        uint64_t flags = operand(module, member, 7)->number;
        part =
            (struct part){text_of(operand(module, member, 0)), use_type(operand(module, member, 1)),
                          operand(module, member, 5)->number,
                          flags & FLAG_BIT_FIELD ? operand(module, member, 6)->number : 0,
                          .line = operand(module, member, 3)->number};
        if (flags & FLAG_STATIC)
            return;
    } else if (member->instruction == DEBUG_INHERITANCE) {
        part.type = operand(module, member, 0)->type;
        part.offset = operand(module, member, 1)->number;
    } else {
        return;
    }
    *ARENA_PUSH(module->arena, type->members, type->member_count) = part;
}

static void read_record(const struct module *module, const struct entry *entry) {
    struct type *type = entry->type;
    const struct entry *scope = entry;
    const char *own_name = text_of(operand(module, entry, 0));
    type->kind = operand(module, entry, 8)->number & FLAG_DECLARATION ? TYPE_UNKNOWN : TYPE_RECORD;
    /* A type with no name of its own may be given its mangled one. */
    type->name = *own_name && !after_prefix(own_name, "_ZTS") ? own_name : NULL;
    type->is_closure = !type->name && operand(module, entry, 1)->number == TAG_CLASS;
    type->line = operand(module, entry, 3)->number;
    type->size = operand(module, entry, 7)->number;
    for (size_t i = 9; i < entry->count; i++)
        add_member(module, type, operand(module, entry, i));
    /* A block with a name is a namespace. */
    for (int depth = 0; scope->instruction && depth < MOST_SCOPES; depth++) {
        const char *name =
            scope->instruction == DEBUG_BLOCK ? text_of(operand(module, scope, 4)) : "";
        type->is_in_namespace |= *name != '\0';
        type->is_sycl = *name ? !strcmp(name, "sycl") : type->is_sycl;
        scope = parent_of(module, scope);
    }
}

static void read_template(const struct module *module, const struct entry *entry) {
    struct type *target = operand(module, entry, 0)->type;
    *entry->type = (struct type){TYPE_ALIAS, .inner = target};
    for (size_t i = 1; target && i < entry->count; i++) {
        const struct entry *parameter = operand(module, entry, i);
        const struct entry *value = operand(module, parameter, 2);
        if (parameter->instruction == DEBUG_TEMPLATE_PARAMETER)
            *ARENA_PUSH(module->arena, target->arguments, target->argument_count) = (struct part){
                text_of(operand(module, parameter, 0)), use_type(operand(module, parameter, 1)),
                .has_value = value->is_number, .value = (uint32_t)value->number};
    }
}

static void read_array(const struct module *module, const struct entry *entry) {
    *entry->type =
        (struct type){TYPE_ARRAY, .count = 1, .inner = use_type(operand(module, entry, 0))};
    for (size_t i = 1; i < entry->count; i++) {
        const struct entry *length = operand(module, entry, i);
        if (length->instruction == DEBUG_SUBRANGE)
            length = operand(module, length, 2);
        entry->type->count *= (uint32_t)length->number == UINT32_MAX ? 0 : length->number;
    }
}

/* Returns whether it belongs to a kernel. */
static bool read_variable(const struct module *module, const struct entry *entry) {
    const struct entry *scope = operand(module, entry, 5);
    struct entry *type = operand(module, entry, 1);
    bool is_parameter = entry->count > 7;
    type->is_used |= is_parameter;
    for (int depth = 0; depth < MOST_SCOPES && parent_of(module, scope)->instruction; depth++)
        scope = parent_of(module, scope);
    const char *function = text_of(operand(module, scope, 0));
    if (scope->instruction != DEBUG_FUNCTION || !type->type ||
        !strvec_has(module->kernels, function))
        return false;
    type->is_argument = true;
    return true;
}

static void read_entry(const struct module *module, const struct entry *entry) {
    struct type *type = entry->type;
    switch (entry->instruction) {
    case DEBUG_BASIC:
        type->kind =
            operand(module, entry, 2)->number == ENCODING_FLOAT ? TYPE_FLOAT : TYPE_INTEGER;
        type->size = operand(module, entry, 1)->number;
        break;
    case DEBUG_ENUM:
        type->kind = TYPE_INTEGER;
        type->size = operand(module, entry, 6)->number;
        break;
    case DEBUG_POINTER:
        type->kind =
            operand(module, entry, 2)->number & FLAG_REFERENCE ? TYPE_REFERENCE : TYPE_POINTER;
        type->inner = use_type(operand(module, entry, 0));
        break;
    case DEBUG_QUALIFIER:
    case DEBUG_TYPEDEF:
        type->kind = TYPE_ALIAS;
        type->inner = use_type(operand(module, entry, entry->instruction == DEBUG_TYPEDEF));
        break;
    case DEBUG_ARRAY:
    case DEBUG_VECTOR:
        read_array(module, entry);
        break;
    case DEBUG_FUNCTION_TYPE:
        for (size_t i = 1; i < entry->count; i++)
            use_type(operand(module, entry, i));
        break;
    case DEBUG_COMPOSITE:
        read_record(module, entry);
        break;
    case DEBUG_TEMPLATE:
        read_template(module, entry);
        break;
    default:
        break;
    }
}

bool types_from_spirv(struct arena *arena, struct bytes bytes, struct types *types) {
    struct module module = {.arena = arena};
    bool has_described_kernel = false;
    *types = (struct types){0};
    if (!index_module(&module, bytes))
        return false;
    const struct entry *end = module.entries + module.count;
    for (const struct entry *entry = module.entries; entry < end; entry++) {
        if (entry->instruction == DEBUG_VARIABLE)
            has_described_kernel |= read_variable(&module, entry);
        else
            read_entry(&module, entry);
    }
    for (const struct entry *entry = module.entries; entry < end; entry++) {
        if (!entry->type)
            continue;
        entry->type->is_argument = entry->is_argument;
        entry->type->is_cast_target = entry->type->kind == TYPE_POINTER && !entry->is_used;
        types_add(arena, types, entry->type);
    }
    return has_described_kernel || !module.kernels.count;
}
