package example;

import junit.framework.TestCase;

/** Leaks a buffer of a different size in each part of a JUnit 3 test. */
public class Ways3Test extends TestCase
{
    @Override protected void setUp()
    {
        if (getName().equals("testSetUp")) {
            Gpu.allocate(301);
        }
    }

    public void testSetUp()
    {
        assertNotNull(getName());
    }

    public void testLeaks()
    {
        Gpu.allocate(302);
    }

    public void testTidy()
    {
        Gpu.release(Gpu.allocate(303));
    }
}
