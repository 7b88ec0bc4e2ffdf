package example;

import org.lwjgl.opencl.CLMem;

/** Two operations on images. One of them has a bug. */
public final class Images {
    private Images() {}

    /** Leaks its scratch buffer when it throws. */
    public static int blur(int pixel, int radius) {
        CLMem scratch = Gpu.allocate(64L * Gpu.MIB);
        Gpu.write(scratch, pixel);
        if (radius < 1) {
            throw new IllegalArgumentException("the radius must be positive");
        }
        int result = Gpu.read(scratch) / radius;
        Gpu.release(scratch);
        return result;
    }

    /** Needs much memory, and always gives it back. */
    public static int sharpen(int pixel) {
        CLMem scratch = Gpu.allocate(128L * Gpu.MIB);
        try {
            Gpu.write(scratch, pixel);
            return Gpu.read(scratch) * 2;
        } finally {
            Gpu.release(scratch);
        }
    }
}
