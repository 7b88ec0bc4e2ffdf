#include "spin.h"

#include <stdexcept>

namespace geometry
{
template <typename Number> struct Mesh {
    NOINLINE void refine(Number amount)
    {
        SPIN(amount);
    }
};

NOINLINE void scale(int)
{
    SPIN(0.051);
}

NOINLINE void scale(double)
{
    SPIN(0.052);
}

namespace
{
inline __attribute__((always_inline)) void smooth()
{
    SPIN(0.053);
}
} // namespace

NOINLINE void fail()
{
    throw std::runtime_error("expected");
}

NOINLINE void throw_often()
{
    for (int i = 0; i < 100000; i++) {
        try {
            fail();
        } catch (const std::exception &) {
        }
    }
}
} // namespace geometry

int main(int count, char **)
{
    geometry::Mesh<double>().refine(0.05 * count);
    geometry::scale(count);
    geometry::scale(1.0 * count);
    geometry::smooth();
    geometry::throw_often();
    return 0;
}
