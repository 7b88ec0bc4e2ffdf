package example;

import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import java.time.Duration;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.lwjgl.opencl.CLMem;

/** Leaks a buffer of a different size in each way that JUnit 5 can run code. */
class Ways5Test {
    private static final ExecutorService POOL = Executors.newSingleThreadExecutor();

    @BeforeAll
    static void setUp() throws Exception {
        POOL.submit(() -> Gpu.allocate(201)).get();
    }

    @AfterAll
    static void stop() {
        POOL.shutdown();
    }

    @ParameterizedTest(name = "<{0}> & \"\u001b[31m\uD83D\uDE00")
    @ValueSource(ints = {202, 203})
    void sized(int size) {
        Gpu.allocate(size);
    }

    @Test
    void preemptiveTimeout() {
        assertTimeoutPreemptively(Duration.ofMinutes(1), () -> Gpu.allocate(204));
    }

    @Test
    void sharedPool() throws Exception {
        POOL.submit(() -> Gpu.allocate(205)).get();
    }

    @TestFactory
    Stream<DynamicTest> factory() {
        return Stream.of(DynamicTest.dynamicTest("made", () -> Gpu.allocate(206)));
    }

    @Test
    void deep() {
        descend(500);
    }

    @Disabled
    @Test
    void skipped() {}

    private static void descend(int depth) {
        if (depth == 0) {
            Gpu.allocate(208);
        } else {
            descend(depth - 1);
        }
    }

    @Nested
    class Inner {
        private final CLMem field = Gpu.allocate(207);

        @Test
        void hasAField() {
            Gpu.write(field, 1);
        }
    }

    /** Both tests are running when either allocates. */
    static class Together {
        private static final CyclicBarrier BOTH = new CyclicBarrier(2);

        private static void leak(long bytes) throws Exception {
            BOTH.await();
            Gpu.allocate(bytes);
            Thread worker = new Thread(() -> Gpu.allocate(bytes + 1));
            worker.start();
            worker.join();
        }

        @AfterAll
        static void stop() {
            POOL.shutdown();
        }

        @Test
        void left() throws Exception {
            leak(300);
            POOL.submit(() -> Gpu.allocate(302)).get();
            BOTH.await();
        }

        @Test
        void right() throws Exception {
            leak(400);
            POOL.submit(() -> Gpu.allocate(402)).get();
            BOTH.await();
        }
    }
}
