// A GoogleTest suite that leaks a buffer of a different size in each way that a test can.
#include "opencl.h"

#include <gtest/gtest.h>
#include <thread>

namespace
{

class Image_Filter : public testing::Test
{
  protected:
    static void SetUpTestSuite()
    {
        BUFFER(100);
        STAY();
    }
};

class WithSetUp : public testing::Test
{
    void SetUp() override
    {
        BUFFER(400);
        STAY();
    }
};

class Sized : public testing::TestWithParam<int>
{
};

// GoogleTest holds its lock during this.
class Listener : public testing::EmptyTestEventListener
{
    void OnTestPartResult(const testing::TestPartResult &result) override
    {
        MUST(clFinish(queue));
    }
};

// Its destructor runs after GoogleTest's own.
struct Device {
    Device() noexcept = default;
    ~Device()
    {
        close_device();
    }
} const held_to_the_end;

} // namespace

TEST_F(Image_Filter, is_clean)
{
    EXPECT_EQ(clReleaseMemObject(BUFFER(64)), CL_SUCCESS);
}

TEST_F(Image_Filter, leaks_on_a_worker)
{
    std::thread([] { BUFFER(300); }).join();
}

TEST(Plain, Leaks)
{
    EXPECT_NE(BUFFER(200), nullptr); // in the body
}

TEST(ExitDeathTest, IsClean)
{
    testing::FLAGS_gtest_death_test_style = "threadsafe";
    cl_mem buffer = BUFFER(700);
    EXPECT_EXIT(exit(1), testing::ExitedWithCode(1), "");
    MUST(clReleaseMemObject(buffer));
}

TEST_F(WithSetUp, Empty)
{
    SUCCEED();
}

TEST_P(Sized, Leaks)
{
    EXPECT_NE(BUFFER(GetParam()), nullptr);
}

INSTANTIATE_TEST_SUITE_P(Sizes, Sized, testing::Values(500, 600));

int main(int count, char **arguments)
{
    open_device();
    testing::InitGoogleTest(&count, arguments);
    testing::UnitTest::GetInstance()->listeners().Append(new Listener);
    return RUN_ALL_TESTS();
}
