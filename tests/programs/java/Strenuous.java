import java.util.stream.IntStream;

/** Leans on the faults that a JVM causes on purpose, and on its threads and children. */
public final class Strenuous {
    private Strenuous() {
    }

    private static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    private static int survive(int round) {
        String text = round % 1000 == 0 ? null : Integer.toString(round);
        try {
            return round % 50000 == 1 ? descend(0) : text.hashCode() / (round % 997);
        } catch (NullPointerException | ArithmeticException | StackOverflowError expected) {
            return expected.getClass().getName().length();
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(IntStream.range(0, 1000000).parallel().map(Strenuous::survive).sum());
        System.gc();
        System.out.println(new ProcessBuilder("false").start().waitFor());
    }
}
