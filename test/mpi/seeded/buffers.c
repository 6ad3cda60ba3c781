#include "buffers.h"

#include "random.h"

#include <stdlib.h>
#include <string.h>

struct data any_moved_data(void) {
    static const int units[] = {1, 1, 2, 4, 6, 12};
    const struct element* element = any_element();
    return (struct data){element, NULL, units[below(&shared, LENGTH(units))]};
}

struct data any_reduced_data(void) {
    if (one_in(&shared, 12)) {
        const struct operation* operation = any_users_operation();
        return (struct data){element_of(MPI_UNSIGNED), operation, 1 + below(&shared, 3)};
    }
    const struct element* element = any_reducible_element();
    return (struct data){element, any_operation_on(element), 1};
}

int any_length(uint64_t* stream, const struct data* data, int most_bytes) {
    static const int edges[] = {16, 48, 64, 2112, 8192, 16384, 128 << 10};
    int size = 0;
    MPI_Type_size(data->element->type, &size);
    /* The edge is that of the packed data, or that of the array. */
    const int unit_bytes = data->unit * (one_in(stream, 2) ? size : data->element->extent);
    if (data->element->needs_short_messages && most_bytes > 500) most_bytes = 500;
    const int kind = below(stream, 50);
    if (kind < 4) return 0;
    int bytes = edges[below(stream, LENGTH(edges))];
    if (kind >= 28) bytes = below(stream, 2 << below(stream, 16));
    if (kind == 49) bytes = most_bytes / 4 + below(stream, most_bytes / 4 * 3);
    const int units = (bytes < most_bytes ? bytes : most_bytes) / unit_bytes + below(stream, 3) - 1;
    return data->unit * (units < 1 ? 1 : units);
}

/* `count` items of `type` hold `length` elements. The other members are in bytes. */
struct layout {
    MPI_Datatype type;
    int count, length;
    MPI_Aint extent, first, end;
};

static int any_divisor(int number) {
    for (;;) {
        const int divisor = 1 + below(&own, 12);
        if (number % divisor == 0) return divisor;
    }
}

/* A type of `length` items of `item`, whose extent is a multiple of the item's. */
static MPI_Datatype any_derived_type(MPI_Datatype item, MPI_Aint extent, int length) {
    const int width = any_divisor(length);
    const int rows = length / width;
    const int gap = below(&own, 3);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Datatype inner = MPI_DATATYPE_NULL;
    switch (below(&own, 8)) {
        case 0: MPI_Type_contiguous(length, item, &type); break;
        case 1: MPI_Type_vector(rows, width, width + gap, item, &type); break;
        case 2: { /* in reverse order: without a gap it is dense, and yet no plain copy */
            int lengths[12];
            int places[12];
            for (int i = 0; i < width; ++i) {
                lengths[i] = rows;
                places[i] = (width - 1 - i) * (rows + gap);
            }
            MPI_Type_indexed(width, lengths, places, item, &type);
            break;
        }
        case 3:
            MPI_Type_create_struct(2, (const int[]){length - rows, rows}, (const MPI_Aint[]){(rows + gap) * extent, 0},
                                   (const MPI_Datatype[]){item, item}, &type);
            break;
        case 4:
            MPI_Type_contiguous(length, item, &inner);
            MPI_Type_create_resized(inner, 0, (length + gap) * extent, &type);
            break;
        case 5:
            MPI_Type_create_subarray(2, (const int[]){rows + 1, width + gap}, (const int[]){rows, width},
                                     (const int[]){1, gap}, MPI_ORDER_C, item, &type);
            break;
        case 6: MPI_Type_create_hindexed(1, &length, (const MPI_Aint[]){-(1 + gap) * extent}, item, &type); break;
        default:
            MPI_Type_vector(rows, width, width + 1, item, &inner);
            MPI_Type_create_resized(inner, -gap * extent, (length + rows + gap) * extent, &type);
    }
    if (inner != MPI_DATATYPE_NULL) MPI_Type_free(&inner);
    return type;
}

static MPI_Datatype keep(struct buffer* buffer, MPI_Datatype type) {
    MPI_Type_commit(&type);
    return buffer->made[buffer->made_count++] = type;
}

/* `whole` is a length that may be one item, or 0. */
static struct layout any_layout(struct buffer* buffer, const struct data* data, int whole) {
    const struct element* element = data->element;
    struct layout layout = {.type = element->type, .count = 1, .length = 1};
    int size = 0;
    MPI_Type_size(element->type, &size);
    const int kind = below(&own, 12);
    if (data->operation) {
        layout.length = data->unit;
        if (data->unit > 1) {
            MPI_Type_contiguous(data->unit, element->type, &layout.type);
            layout.type = keep(buffer, layout.type);
        }
    } else if (kind == 0 && size == element->extent && !element->has_padding) {
        /* Among equal machines, MPI_Pack makes of an array the same bytes. */
        layout.type = MPI_PACKED;
        layout.count = size;
    } else if (kind == 1) {
        layout.type = element->twin;
    } else if (kind >= 7) {
        layout.length = whole > 0 && one_in(&own, 3) ? whole : any_divisor(data->unit);
        MPI_Datatype item = one_in(&own, 4) ? element->twin : element->type;
        layout.type = keep(buffer, any_derived_type(item, element->extent, layout.length));
    }
    MPI_Aint lower_bound = 0;
    MPI_Type_get_extent(layout.type, &lower_bound, &layout.extent);
    MPI_Type_get_true_extent(layout.type, &layout.first, &layout.end);
    layout.end += layout.first;
    return layout;
}

static MPI_Aint round_up(MPI_Aint bytes, int extent) { return bytes + (extent - bytes % extent) % extent; }

static void* zeroed(size_t count, size_t size) {
    void* memory = calloc(count, size);
    if (!memory) abort();
    return memory;
}

/* Replaces the buffer's type by one that holds its address. */
static void start_at_bottom(struct buffer* buffer) {
    MPI_Aint address = 0;
    MPI_Get_address(buffer->start, &address);
    MPI_Datatype absolute = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed(1, (const int[]){1}, &address, buffer->type, &absolute);
    buffer->type = keep(buffer, absolute);
    buffer->start = MPI_BOTTOM;
}

struct buffer make_buffer(const struct data* data, enum placement placement, int blocks, const int* lengths) {
    const int extent = data->element->extent;
    struct buffer buffer = {.element = data->element,
                            .counts = zeroed(most_ranks, sizeof(int)),
                            .displacements = zeroed(most_ranks, sizeof(int)),
                            .wide_counts = zeroed(most_ranks, sizeof(MPI_Count)),
                            .wide_displacements = zeroed(most_ranks, sizeof(MPI_Aint)),
                            .types = (MPI_Datatype*)zeroed(most_ranks, sizeof(MPI_Datatype))};
    const bool is_shuffled = (placement == by_element || placement == by_byte) && !one_in(&own, 4);
    const int first_block = is_shuffled ? below(&own, blocks) : 0;
    const int direction = is_shuffled && one_in(&own, 2) ? blocks - 1 : 1;
    struct layout layout = {0};
    MPI_Aint next = 0; /* these three are bytes from `start` */
    MPI_Aint first = 0;
    MPI_Aint end = 0;
    for (int i = 0; i < blocks; ++i) {
        const int block = (first_block + i * direction) % blocks;
        if (i == 0 || placement == by_byte)
            layout = any_layout(&buffer, data, placement == by_element ? 0 : lengths[block]);
        if (is_shuffled) next += (i == 0 ? -below(&own, 9) : below(&own, 3)) * layout.count * layout.extent;
        const MPI_Aint place = placement == by_byte ? next - layout.first : next;
        const int count = lengths[block] / layout.length * layout.count;
        buffer.types[block] = layout.type;
        buffer.wide_counts[block] = buffer.counts[block] = count;
        buffer.displacements[block] = (int)(placement == by_byte ? place : place / layout.extent);
        buffer.wide_displacements[block] = buffer.displacements[block];
        next += count * layout.extent;
        if (count == 0) continue;
        const MPI_Aint block_end = place + (count - 1) * layout.extent + layout.end;
        if (place + layout.first < first) first = place + layout.first;
        if (block_end > end) end = block_end;
    }
    const MPI_Aint before = round_up(64 - first, extent) + below(&own, 8) * extent;
    buffer.length = (size_t)((before + round_up(end + 64, extent)) / extent);
    buffer.memory = zeroed(buffer.length, (size_t)extent);
    fill(buffer.memory, buffer.length, data->element, data->operation);
    buffer.start = buffer.memory + before;
    buffer.count = buffer.counts[0];
    buffer.type = buffer.types[0];
    if ((placement == in_order || placement == by_element) && one_in(&own, 12)) start_at_bottom(&buffer);
    return buffer;
}

struct buffer make_insignificant_buffer(void) {
    if (one_in(&own, 2)) return (struct buffer){.type = MPI_DATATYPE_NULL};
    /* Nothing is mapped at that address. NOLINTBEGIN(performance-no-int-to-ptr) */
    void* garbage = (void*)(intptr_t)0x40;
    return (struct buffer){.start = garbage,
                           .count = one_in(&own, 2) ? -7 : 1 << 30,
                           .type = (MPI_Datatype)(intptr_t)0x40,
                           .counts = garbage,
                           .displacements = garbage,
                           .wide_counts = garbage,
                           .wide_displacements = garbage,
                           .types = (MPI_Datatype*)garbage};
    /* NOLINTEND(performance-no-int-to-ptr) */
}

struct buffer make_in_place_buffer(void) {
    struct buffer buffer = make_insignificant_buffer();
    buffer.start = MPI_IN_PLACE; /* NOLINT(performance-no-int-to-ptr) */
    return buffer;
}

static uint64_t hash_of(uint64_t hash, const void* memory, size_t size) {
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        if (size - done >= sizeof word) {
            memcpy(&word, (const char*)memory + done, sizeof word);
        } else {
            memcpy(&word, (const char*)memory + done, size - done);
        }
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

uint64_t finish_buffer(struct buffer* buffer) {
    if (!buffer->memory) return 0;
    clear_padding(buffer->memory, buffer->length, buffer->element);
    uint64_t hash = hash_of(1, buffer->memory, buffer->length * (size_t)buffer->element->extent);
    hash = hash_of(hash, buffer->counts, most_ranks * sizeof(int));
    hash = hash_of(hash, buffer->displacements, most_ranks * sizeof(int));
    for (int i = 0; i < buffer->made_count; ++i) MPI_Type_free(&buffer->made[i]);
    free(buffer->memory);
    free(buffer->counts);
    free(buffer->displacements);
    free(buffer->wide_counts);
    free(buffer->wide_displacements);
    free((void*)buffer->types);
    return hash;
}
