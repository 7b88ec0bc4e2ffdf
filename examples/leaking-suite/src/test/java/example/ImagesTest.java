package example;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;

import org.junit.FixMethodOrder;
import org.junit.Test;
import org.junit.runners.MethodSorters;

/** On a card with 256 MiB, each of these passes alone, and the last fails after the others. */
@FixMethodOrder(MethodSorters.NAME_ASCENDING)
public class ImagesTest {
    @Test
    public void blurSpreadsAPixel() {
        assertEquals(4, Images.blur(8, 2));
    }

    @Test
    public void rejectsABadRadius() {
        for (int radius : new int[] {0, -1, Integer.MIN_VALUE}) {
            assertThrows(IllegalArgumentException.class, () -> Images.blur(8, radius));
        }
    }

    @Test
    public void sharpenDoublesAPixel() {
        assertEquals(16, Images.sharpen(8));
    }
}
