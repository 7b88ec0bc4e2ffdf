package example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/** The example's suite, in JUnit 5. */
@TestMethodOrder(MethodOrderer.MethodName.class)
class Images5Test {
    @Test
    void blurSpreadsAPixel() {
        assertEquals(4, Images.blur(8, 2));
    }

    @Test
    void rejectsABadRadius() {
        for (int radius : new int[] {0, -1, Integer.MIN_VALUE}) {
            assertThrows(IllegalArgumentException.class, () -> Images.blur(8, radius));
        }
    }

    @Test
    void sharpenDoublesAPixel() {
        assertEquals(16, Images.sharpen(8));
    }
}
