/* sql/kernels/integer_lanes.inc: includes the file TEMPLATE once per integer lane, with
 *   T        the lane's type
 *   U        an unsigned type of the same width
 *   NAME(x)  x_i8, x_i16, ...
 * PER_INTEGER_LANE(x) then lists the instances in the order of Lane. */
#define PER_INTEGER_LANE(x) x##_i8, x##_i16, x##_i32, x##_i64, x##_i128

#define T int8_t
#define U uint8_t
#define NAME(x) x##_i8
#include TEMPLATE
#undef T
#undef U
#undef NAME

#define T int16_t
#define U uint16_t
#define NAME(x) x##_i16
#include TEMPLATE
#undef T
#undef U
#undef NAME

#define T int32_t
#define U uint32_t
#define NAME(x) x##_i32
#include TEMPLATE
#undef T
#undef U
#undef NAME

#define T int64_t
#define U uint64_t
#define NAME(x) x##_i64
#include TEMPLATE
#undef T
#undef U
#undef NAME

#define T i128
#define U u128
#define NAME(x) x##_i128
#include TEMPLATE
#undef T
#undef U
#undef NAME

#undef TEMPLATE
