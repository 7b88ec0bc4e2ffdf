// Leaks a buffer and a heap block of a different size in each way that Catch2 can run code.
#include "opencl.h"

#include <thread>

#ifdef VERSION_3
#include <catch2/catch_all.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

static void *volatile block;

static void leak(size_t size)
{
    block = malloc(size);
    BUFFER(size);
    STAY();
}

struct Fixture {
    Fixture()
    {
        leak(7003);
    }
};

TEST_CASE("blurs an image, and \"leaks\"", "[gpu]")
{
    SECTION("in a section")
    {
        leak(7001);
        REQUIRE(block);
    }
}

TEST_CASE("worker")
{
    std::thread(leak, 7002).join();
}

TEST_CASE_METHOD(Fixture, "fixture")
{
    REQUIRE(block);
}

int main(int count, char **arguments)
{
    Catch::Session session;
    open_device();
    int status = session.run(count, arguments);
    leak(7004);
    return status;
}
