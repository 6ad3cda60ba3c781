#include "elements.h"

#include "random.h"

#include <float.h>
#include <string.h>

/* The x87's format has 10 bytes. */
enum { long_double_bytes = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double) };

static struct element elements[80];
static int element_count;
static struct operation operations[14];

/* A user's operations work on MPI_UNSIGNED, and on contiguous types of it. */
static size_t words_in(int count, MPI_Datatype type) {
    int size = 0;
    MPI_Type_size(type, &size);
    return (size_t)count * (size_t)size / sizeof(unsigned);
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI_User_function */
static void add_and_increment(void* left, void* right, int* count, MPI_Datatype* type) {
    for (size_t i = words_in(*count, *type); i-- > 0;) ((unsigned*)right)[i] += ((const unsigned*)left)[i] + 1;
}

/* A word is the map x -> high * x + low on 16 bits. Composing them is associative, but not commutative. */
static void compose(void* left, void* right, int* count, MPI_Datatype* type) {
    for (size_t i = words_in(*count, *type); i-- > 0;) {
        const unsigned f = ((const unsigned*)left)[i];
        const unsigned g = ((unsigned*)right)[i];
        ((unsigned*)right)[i] = ((f >> 16) * (g >> 16) << 16) | (((f >> 16) * g + f) & 0xffffU);
    }
}
/* NOLINTEND(readability-non-const-parameter) */

static MPI_Datatype struct_of(int count, const MPI_Datatype* types, const MPI_Aint* offsets, MPI_Aint extent) {
    MPI_Datatype members = MPI_DATATYPE_NULL;
    MPI_Datatype resized = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(count, (const int[]){1, 1, 1}, offsets, types, &members);
    MPI_Type_create_resized(members, 0, extent, &resized);
    MPI_Type_free(&members);
    MPI_Type_commit(&resized);
    return resized;
}

/* In a maximum, some MPIs mistake whether a type has a sign. They are no reference for values with the top bit set. */
static bool has_wrong_order(const struct element* element) {
    if (element->number > unsigned_number || !(element->families & extremes)) return false;
    const uint64_t all_ones = UINT64_MAX;
    uint64_t maximum = 0;
    MPI_Reduce_local(&all_ones, &maximum, 1, element->type, MPI_MAX);
    return (maximum == 0) != (element->number == signed_number);
}

/* Some MPIs fail if a message of such a type has several fragments, and one ends inside a number. */
static bool needs_short_messages(const struct element* element) {
#if defined(OPEN_MPI)
    return element->number == complex_number && element->has_padding;
#elif defined(MPICH)
    return element->has_padding;
#else
    (void)element;
    return false;
#endif
}

static void add_element(struct element element) {
    if (element.type == MPI_DATATYPE_NULL) return; /* an MPI without Fortran or C++ */
    MPI_Aint lower_bound = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(element.type, &lower_bound, &extent);
    element.value_size = element.extent = (int)extent;
    if (element.families == locations) {
        MPI_Type_size(element.value_type, &element.value_size);
        MPI_Type_size(element.index_type, &element.index_size);
        element.index_offset = element.value_size > element.index_size ? element.value_size : element.index_size;
        element.twin = struct_of(2, (const MPI_Datatype[]){element.value_type, element.index_type},
                                 (const MPI_Aint[]){0, element.index_offset}, extent);
        element.has_padding = element.value_size + element.index_size < element.extent;
    } else {
        MPI_Type_dup(element.type, &element.twin);
        element.has_padding = (element.number == real_number && extent == sizeof(long double)) ||
                              (element.number == complex_number && extent == 2 * sizeof(long double));
    }
    element.has_wrong_order = has_wrong_order(&element);
    element.needs_short_messages = needs_short_messages(&element);
    elements[element_count++] = element;
}

#define SINGLE(type_, number_, families_) \
    {.name = #type_, .type = (type_), .number = (number_), .families = (families_)}
#define PAIR(type_, number_, value, index) \
    {.name = #type_,                       \
     .type = (type_),                      \
     .number = (number_),                  \
     .families = locations,                \
     .value_type = (value),                \
     .index_type = (index)}
#define OPERATION(op, family) {#op, (op), (family)}

void make_elements(void) {
    enum { reals = extremes | sums | products, integers = reals | bitwise, c_integers = integers | logical };
    const struct element table[] = {
        SINGLE(MPI_SIGNED_CHAR, signed_number, c_integers),
        SINGLE(MPI_SHORT, signed_number, c_integers),
        SINGLE(MPI_INT, signed_number, c_integers),
        SINGLE(MPI_LONG, signed_number, c_integers),
        SINGLE(MPI_LONG_LONG, signed_number, c_integers),
        SINGLE(MPI_INT8_T, signed_number, c_integers),
        SINGLE(MPI_INT16_T, signed_number, c_integers),
        SINGLE(MPI_INT32_T, signed_number, c_integers),
        SINGLE(MPI_INT64_T, signed_number, c_integers),
        SINGLE(MPI_UNSIGNED_CHAR, unsigned_number, c_integers),
        SINGLE(MPI_UNSIGNED_SHORT, unsigned_number, c_integers),
        SINGLE(MPI_UNSIGNED, unsigned_number, c_integers),
        SINGLE(MPI_UNSIGNED_LONG, unsigned_number, c_integers),
        SINGLE(MPI_UNSIGNED_LONG_LONG, unsigned_number, c_integers),
        SINGLE(MPI_UINT8_T, unsigned_number, c_integers),
        SINGLE(MPI_UINT16_T, unsigned_number, c_integers),
        SINGLE(MPI_UINT32_T, unsigned_number, c_integers),
        SINGLE(MPI_UINT64_T, unsigned_number, c_integers),
        SINGLE(MPI_AINT, signed_number, integers),
        SINGLE(MPI_OFFSET, signed_number, integers),
        SINGLE(MPI_COUNT, signed_number, integers),
        SINGLE(MPI_INTEGER, signed_number, integers),
        SINGLE(MPI_INTEGER1, signed_number, integers),
        SINGLE(MPI_INTEGER2, signed_number, integers),
        SINGLE(MPI_INTEGER4, signed_number, integers),
        SINGLE(MPI_INTEGER8, signed_number, integers),
        SINGLE(MPI_FLOAT, real_number, reals),
        SINGLE(MPI_DOUBLE, real_number, reals),
        SINGLE(MPI_LONG_DOUBLE, real_number, reals),
        SINGLE(MPI_REAL, real_number, reals),
        SINGLE(MPI_DOUBLE_PRECISION, real_number, reals),
        SINGLE(MPI_REAL4, real_number, reals),
        SINGLE(MPI_REAL8, real_number, reals),
        SINGLE(MPI_C_FLOAT_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_C_DOUBLE_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_C_LONG_DOUBLE_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_CXX_FLOAT_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_CXX_DOUBLE_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_CXX_LONG_DOUBLE_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_DOUBLE_COMPLEX, complex_number, sums | products),
        SINGLE(MPI_COMPLEX8, complex_number, sums | products),
        SINGLE(MPI_COMPLEX16, complex_number, sums | products),
        SINGLE(MPI_C_BOOL, truth_value, logical),
        SINGLE(MPI_CXX_BOOL, truth_value, logical),
        SINGLE(MPI_LOGICAL, truth_value, logical),
        SINGLE(MPI_BYTE, unsigned_number, bitwise),
        SINGLE(MPI_CHAR, no_number, 0),
        SINGLE(MPI_WCHAR, no_number, 0),
        SINGLE(MPI_CHARACTER, no_number, 0),
        PAIR(MPI_FLOAT_INT, real_number, MPI_FLOAT, MPI_INT),
        PAIR(MPI_DOUBLE_INT, real_number, MPI_DOUBLE, MPI_INT),
        PAIR(MPI_LONG_DOUBLE_INT, real_number, MPI_LONG_DOUBLE, MPI_INT),
        PAIR(MPI_SHORT_INT, signed_number, MPI_SHORT, MPI_INT),
        PAIR(MPI_2INT, signed_number, MPI_INT, MPI_INT),
        PAIR(MPI_LONG_INT, signed_number, MPI_LONG, MPI_INT),
        PAIR(MPI_2INTEGER, signed_number, MPI_INTEGER, MPI_INTEGER),
        PAIR(MPI_2REAL, real_number, MPI_REAL, MPI_REAL),
        PAIR(MPI_2DOUBLE_PRECISION, real_number, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION),
    };
    for (int i = 0; i < LENGTH(table); ++i) add_element(table[i]);
    /* The last one has members of three types, out of order, and holes that no call may write. */
    MPI_Datatype record =
        struct_of(3, (const MPI_Datatype[]){MPI_INT, MPI_FLOAT, MPI_DOUBLE}, (const MPI_Aint[]){16, 0, 8}, 24);
    add_element((struct element)SINGLE(record, no_number, 0));

    MPI_Op commutative = MPI_OP_NULL;
    MPI_Op ordered = MPI_OP_NULL;
    MPI_Op_create(add_and_increment, 1, &commutative);
    MPI_Op_create(compose, 0, &ordered);
    const struct operation all[LENGTH(operations)] = {
        OPERATION(commutative, users),    OPERATION(ordered, users),        OPERATION(MPI_MAX, extremes),
        OPERATION(MPI_MIN, extremes),     OPERATION(MPI_SUM, sums),         OPERATION(MPI_PROD, products),
        OPERATION(MPI_LAND, logical),     OPERATION(MPI_LOR, logical),      OPERATION(MPI_LXOR, logical),
        OPERATION(MPI_BAND, bitwise),     OPERATION(MPI_BOR, bitwise),      OPERATION(MPI_BXOR, bitwise),
        OPERATION(MPI_MAXLOC, locations), OPERATION(MPI_MINLOC, locations),
    };
    memcpy(operations, all, sizeof all);
}

void free_elements(void) {
    for (int i = 0; i < element_count; ++i) MPI_Type_free(&elements[i].twin);
    MPI_Type_free(&elements[element_count - 1].type);
    MPI_Op_free(&operations[0].op);
    MPI_Op_free(&operations[1].op);
}

const struct element* any_element(void) {
    return &elements[one_in(&shared, 10) ? element_count - 1 : below(&shared, element_count)];
}

const struct element* any_reducible_element(void) {
    for (;;) {
        const struct element* element = any_element();
        if (element->families != 0) return element;
    }
}

const struct operation* any_operation_on(const struct element* element) {
    for (;;) {
        const struct operation* operation = &operations[below(&shared, LENGTH(operations))];
        if (element->families & (int)operation->family) return operation;
    }
}

const struct operation* any_users_operation(void) { return &operations[below(&shared, 2)]; }

const struct element* element_of(MPI_Datatype type) {
    const struct element* element = elements;
    while (element->type != type) ++element;
    return element;
}

static void store_integer(char* place, int size, uint64_t bits) {
    if (size == 1) memcpy(place, &(uint8_t){(uint8_t)bits}, 1);
    if (size == 2) memcpy(place, &(uint16_t){(uint16_t)bits}, 2);
    if (size == 4) memcpy(place, &(uint32_t){(uint32_t)bits}, 4);
    if (size == 8) memcpy(place, &bits, 8);
}

static void store_real(char* place, int size, double value) {
    if (size == sizeof(float)) memcpy(place, &(float){(float)value}, sizeof(float));
    if (size == sizeof(double)) memcpy(place, &value, sizeof value);
    if (size > (int)sizeof(double)) memcpy(place, &(long double){value}, long_double_bytes);
}

static uint64_t any_integer(const struct element* element, enum family family) {
    const int bits = 8 * element->extent;
    const bool has_sign = element->number == signed_number;
    switch (family) {
        case sums: return (draw(&own) >> (67 - bits)) - (has_sign ? UINT64_C(1) << (bits - 4) : 0);
        case products: return (uint64_t)(has_sign ? below(&own, 5) - 2 : below(&own, 3));
        case logical: return one_in(&own, 2) ? 0 : UINT64_C(1) << below(&own, bits);
        default: return draw(&own) >> (64 - bits + (element->has_wrong_order && family == extremes));
    }
}

static double any_real(enum family family) {
    return family == products ? (below(&own, 15) - 7) / 2.0 : (below(&own, 1 << 20) - (1 << 19)) / 8.0;
}

/* The factors are Gaussian primes, no two of them conjugate. So no product has a part that is zero, whose sign would
 * depend on the order. */
static void store_complex(char* place, int size, enum family family) {
    static const double primes[][2] = {{2, 1}, {-1, 2}, {-2, -1}, {3, 2}, {2, -3}, {4, 1}, {-4, -1}};
    const double* prime = primes[below(&own, LENGTH(primes))];
    store_real(place, size, family == products ? prime[0] : any_real(sums));
    store_real(place + size, size, family == products ? prime[1] : any_real(sums));
}

/* Few values, so that there are ties. */
static void store_pair(char* place, const struct element* element) {
    const int value = below(&own, 4) - 2;
    const int index = below(&own, 2000) - 1000;
    if (element->number == real_number) {
        store_real(place, element->value_size, value / 2.0);
    } else {
        store_integer(place, element->value_size, (uint64_t)value);
    }
    if (element->number == real_number && element->index_type == element->value_type) {
        store_real(place + element->index_offset, element->index_size, index);
    } else {
        store_integer(place + element->index_offset, element->index_size, (uint64_t)index);
    }
}

static void store_element(char* place, const struct element* element, enum family family) {
    for (int i = 0; i < element->extent; ++i) place[i] = (char)draw(&own);
    if (element->families == locations) {
        store_pair(place, element);
        return;
    }
    switch (element->number) {
        case signed_number:
        case unsigned_number: store_integer(place, element->extent, any_integer(element, family)); break;
        case real_number: store_real(place, element->extent, any_real(family)); break;
        case complex_number: store_complex(place, element->extent / 2, family); break;
        case truth_value: store_integer(place, element->extent, one_in(&own, 2)); break;
        case no_number: break;
    }
}

void fill(char* memory, size_t count, const struct element* element, const struct operation* operation) {
    /* A large buffer repeats its start, to save time. The period is a prime, so that a misplaced block still shows. */
    const size_t period = 1021;
    const size_t extent = (size_t)element->extent;
    for (size_t i = 0; i < count && i < period; ++i)
        store_element(memory + i * extent, element, operation ? operation->family : bitwise);
    for (size_t done = period; done < count; done += period)
        memcpy(memory + done * extent, memory, (count - done < period ? count - done : period) * extent);
}

void clear_padding(char* memory, size_t count, const struct element* element) {
    if (!element->has_padding) return;
    char mask[64] = {0};
    memset(mask, -1, element->value_size > (int)sizeof(double) ? long_double_bytes : (size_t)element->value_size);
    memset(mask + element->index_offset, -1, (size_t)element->index_size);
    if (element->number == complex_number) memset(mask + sizeof(long double), -1, long_double_bytes);
    for (size_t i = 0; i < count; ++i, memory += element->extent) {
        for (int byte = 0; byte < element->extent; ++byte) memory[byte] = (char)(memory[byte] & mask[byte]);
    }
}
