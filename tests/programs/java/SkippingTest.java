package example;

/** Each way in which JUnit 4 and JUnit 5 leave a test out. */
public final class SkippingTest
{
    private SkippingTest()
    {
    }

    /** For JUnit 4. */
    public static class Four
    {
        @org.junit.Test public void runs()
        {
            Gpu.release(Gpu.allocate(1));
        }

        @org.junit.Ignore @org.junit.Test public void isOff()
        {
        }

        @org.junit.Test public void givesUp()
        {
            org.junit.Assume.assumeTrue(false);
        }
    }

    /** For JUnit 5. */
    public static class Five
    {
        @org.junit.jupiter.api.Test void runs()
        {
            Gpu.release(Gpu.allocate(1));
        }

        @org.junit.jupiter.api.Disabled @org.junit.jupiter.api.Test void isOff()
        {
        }

        @org.junit.jupiter.api.Test void givesUp()
        {
            org.junit.jupiter.api.Assumptions.assumeTrue(false);
        }
    }
}
