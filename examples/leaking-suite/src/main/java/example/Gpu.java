package example;

import java.nio.IntBuffer;
import java.util.List;
import org.lwjgl.BufferUtils;
import org.lwjgl.LWJGLException;
import org.lwjgl.opencl.CL;
import org.lwjgl.opencl.CL10;
import org.lwjgl.opencl.CLCommandQueue;
import org.lwjgl.opencl.CLContext;
import org.lwjgl.opencl.CLDevice;
import org.lwjgl.opencl.CLMem;
import org.lwjgl.opencl.CLPlatform;

/** The first OpenCL device. LWJGL's objects are not thread-safe, hence the locks. */
public final class Gpu {
    public static final int MIB = 1 << 20;

    private static final CLContext CONTEXT;
    private static final CLCommandQueue QUEUE;

    static {
        try {
            CL.create();
            CLPlatform platform = CLPlatform.getPlatforms().get(0);
            List<CLDevice> devices = platform.getDevices(CL10.CL_DEVICE_TYPE_ALL);
            CONTEXT = CLContext.create(platform, devices, null);
            QUEUE = CL10.clCreateCommandQueue(CONTEXT, devices.get(0), 0, null);
        } catch (LWJGLException e) {
            throw new IllegalStateException("OpenCL does not start", e);
        }
    }

    private Gpu() {}

    /** Returns a buffer that is not yet on the device. */
    public static synchronized CLMem allocate(long bytes) {
        return CL10.clCreateBuffer(CONTEXT, CL10.CL_MEM_READ_WRITE, bytes, null);
    }

    /** Writes the buffer's first word. */
    public static synchronized void write(CLMem buffer, int value) {
        IntBuffer word = BufferUtils.createIntBuffer(1).put(0, value);
        check(CL10.clEnqueueWriteBuffer(QUEUE, buffer, CL10.CL_TRUE, 0, word, null, null));
    }

    /** Reads it back. */
    public static synchronized int read(CLMem buffer) {
        IntBuffer word = BufferUtils.createIntBuffer(1);
        check(CL10.clEnqueueReadBuffer(QUEUE, buffer, CL10.CL_TRUE, 0, word, null, null));
        return word.get(0);
    }

    public static synchronized void release(CLMem buffer) {
        check(CL10.clReleaseMemObject(buffer));
    }

    private static void check(int status) {
        if (status == CL10.CL_MEM_OBJECT_ALLOCATION_FAILURE) {
            throw new IllegalStateException("CL_MEM_OBJECT_ALLOCATION_FAILURE");
        }
        if (status != CL10.CL_SUCCESS) {
            throw new IllegalStateException("OpenCL error " + status);
        }
    }
}
