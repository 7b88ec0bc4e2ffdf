package example;

import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;
import org.lwjgl.opencl.CL10;
import org.lwjgl.opencl.CLMem;

/** Ways to take 160 MiB of 256, and a victim that leaks because it then fails. */
public final class BlameTest {
    private BlameTest() {}

    static CLMem take(long mebibytes) {
        CLMem buffer = Gpu.allocate(mebibytes * Gpu.MIB);
        Gpu.write(buffer, 1);
        return buffer;
    }

    /** Passes alone. */
    public static class Victim {
        @Test
        public void works() {
            CLMem first = take(60);
            Gpu.release(take(60));
            Gpu.release(first);
        }
    }

    /** Each case leaks less than the victim. */
    @RunWith(Parameterized.class)
    public static class Cases {
        @Parameterized.Parameter public int number;

        @Parameterized.Parameters
        public static Object[] numbers() {
            return new Object[] {1, 2, 3, 4};
        }

        @Test
        public void leaks() {
            take(40);
        }
    }

    /** Its test leaks too, but next to nothing. */
    public static class SetUp {
        @BeforeClass
        public static void leak() {
            take(160);
        }

        @Test
        public void tiny() {
            Gpu.write(Gpu.allocate(16), 1);
        }
    }

    /** The class does its part, and a test keeps the buffer. */
    public static class Shared {
        private static CLMem buffer;

        @BeforeClass
        public static void setUp() {
            buffer = take(160);
        }

        @AfterClass
        public static void tearDown() {
            Gpu.release(buffer);
        }

        @Test
        public void retains() {
            CL10.clRetainMemObject(buffer);
        }
    }
}
