/* The choices within routes that tuning can make. Without one, a stage goes by a rule that suits the H100. A
 * stage that cannot follow one ignores it. */
#pragma once

enum {
    BY_RELAY = 1 << 0, /* how QR finds its reflectors */
    BY_TEAMS = 1 << 1,
    IN_REGISTERS = 1 << 2, /* how reflectors are applied to vectors */
    BY_PRODUCTS = 1 << 3,
    NARROW_BAND = 1 << 4, /* the sizes of gpu/chase_sizes.h */
    WIDE_SLABS = 1 << 5,
    WITHOUT_HALVES = 1 << 6 /* not for tuning: a route forbids split products, for its parts too */
};

static inline bool is_chosen(unsigned parameters, unsigned yes, unsigned no, bool by_rule)
{
    return parameters & yes || (by_rule && !(parameters & no));
}
