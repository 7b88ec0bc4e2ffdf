package example;

/** Runs without JUnit. */
public final class Plain {
    private Plain() {}

    /** Computes for long enough to be compiled, and leaks before and after that. */
    public static void main(String[] arguments) {
        long sum = 0;
        for (int round = 0; round < 30_000; round++) {
            sum += step(round);
        }
        System.out.println(System.getProperty("greeting") + " " + sum);
    }

    static void hosted() {
        leakNatively(777);
    }

    private static native void leakNatively(int bytes);

    private static long step(int round) {
        long value = round;
        for (int i = 0; i < 20_000; i++) {
            value = value * 31 + i;
        }
        if (round % 10_000 == 0) {
            Gpu.allocate(1000);
        }
        return value;
    }
}
