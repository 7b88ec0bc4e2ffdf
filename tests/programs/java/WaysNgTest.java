package example;

import java.lang.reflect.Method;
import org.testng.SkipException;
import org.testng.annotations.AfterMethod;
import org.testng.annotations.BeforeClass;
import org.testng.annotations.BeforeMethod;
import org.testng.annotations.DataProvider;
import org.testng.annotations.Test;

/** Leaks a buffer of a different size in each way that TestNG can run code. */
public class WaysNgTest
{
    @BeforeClass public void open()
    {
        Gpu.allocate(401);
    }

    @BeforeMethod public void setUp(Method test)
    {
        if (test.getName().equals("inSetUp")) {
            Gpu.allocate(402);
        }
    }

    @AfterMethod public void tearDown(Method test)
    {
        if (test.getName().equals("inTearDown")) {
            Gpu.allocate(403);
        }
    }

    @Test public void inSetUp()
    {
    }

    @Test public void inTearDown()
    {
    }

    @Test(timeOut = 60000) public void withTimeout()
    {
        Gpu.allocate(404);
    }

    @DataProvider public Object[][] sizes()
    {
        return new Object[][] {{405, "a"}, {406, null}};
    }

    @Test(dataProvider = "sizes") public void sized(int size, String label)
    {
        Gpu.allocate(size);
    }

    @Test public void skips()
    {
        throw new SkipException("no such device");
    }
}
