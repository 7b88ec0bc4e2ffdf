package example;

import java.lang.ref.Cleaner;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.junit.After;
import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.FixMethodOrder;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.MethodSorters;
import org.junit.runners.Parameterized;
import org.lwjgl.opencl.CLMem;

/** Leaks a buffer of a different size in each way that JUnit 4 can run code. */
@FixMethodOrder(MethodSorters.NAME_ASCENDING)
public class Ways4Test {
    private static final ExecutorService POOL = Executors.newSingleThreadExecutor();
    private static final CountDownLatch CLEANED = new CountDownLatch(1);
    private static Object owner = new Object();
    private long leakAfterwards;

    private static final class Table {
        static final CLMem SHARED = Gpu.allocate(101);
    }

    @BeforeClass
    public static void setUp() {
        Gpu.allocate(102);
    }

    @AfterClass
    public static void collect() throws InterruptedException {
        POOL.shutdown();
        owner = null;
        System.gc();
        CLEANED.await();
    }

    @After
    public void tearDown() {
        if (leakAfterwards > 0) {
            Gpu.allocate(leakAfterwards);
        }
    }

    @Test
    public void cleanerFreesItLater() {
        CLMem buffer = Gpu.allocate(103);
        Cleaner.create().register(owner, () -> {
            Gpu.release(buffer);
            CLEANED.countDown();
        });
    }

    @Test
    public void firstUseOfAClass() {
        Gpu.write(Table.SHARED, 1);
    }

    @Test
    public void inTearDown() {
        leakAfterwards = 104;
    }

    @Test
    public void poolIsStarted() throws Exception {
        POOL.submit(() -> Gpu.allocate(105)).get();
    }

    @Test
    public void poolIsUsedAgain() throws Exception {
        POOL.submit(leaker(106)).get();
    }

    @Test(timeout = 60_000)
    public void withTimeout() {
        Gpu.allocate(107);
    }

    static Runnable leaker(long bytes) {
        return () -> Gpu.allocate(bytes);
    }

    /** Its cases have names. */
    @RunWith(Parameterized.class)
    public static class Sized {
        @Parameterized.Parameter public int size;

        @Parameterized.Parameters(name = "size={0}")
        public static Object[] sizes() {
            return new Object[] {108, 109};
        }

        @Test
        public void leaks() {
            Gpu.allocate(size);
        }
    }
}
