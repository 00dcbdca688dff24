package twite;

import java.io.FileDescriptor;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * The functions of native.c. A long is the address of a live C object. Text crosses as UTF-8 bytes,
 * since a model's names need not be text that JNI can take.
 */
final class Native {
  // What find and count look for.
  static final int SIGNATURE = 0;
  static final int INPUT = 1;
  static final int OUTPUT = 2;

  // What tensorFact tells.
  static final int RANK = 0;
  static final int BYTES = 1;
  static final int SCALE_COUNT = 2;

  static {
    System.loadLibrary("twite_jni");
  }

  private Native() {}

  /** Returns the text with a zero byte after it. */
  static byte[] encode(String text) {
    if (text.indexOf(0) >= 0) {
      throw TwiteException.invalid("a name or path holds a zero character");
    }
    return (text + '\0').getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  /** The C code throws through this. */
  static void fail(int status, byte[] message) {
    throw new TwiteException(TwiteException.Status.values()[status - 1], decode(message));
  }

  static native long openPath(byte[] path, long memoryLimit, boolean resizable);

  static native long openDescriptor(
      int descriptor, long offset, long length, long memoryLimit, boolean resizable);

  static native long openMemory(ByteBuffer bytes, int size, long memoryLimit, boolean resizable);

  static native int numberOf(FileDescriptor descriptor);

  static native void freeModel(long model);

  static native String format(long model);

  static native int count(long model, int kind, int signature);

  static native int find(long model, int kind, int signature, byte[] name);

  static native byte[] signatureName(long model, int signature);

  static native long modelTensor(long model, int kind, int signature, int index);

  static native byte[] tensorName(long tensor);

  static native String typeName(long tensor);

  static native long tensorFact(long tensor, int which);

  /** Fills the arrays, which have the right lengths, and returns the quantised axis. */
  static native int describe(
      long tensor, long[] shape, boolean[] free, float[] scales, int[] zeroPoints);

  static native long createSession(long model, int signature, int threads);

  static native void freeSession(long session);

  static native long sessionTensor(long session, int kind, int index);

  static native void resize(long session, int index, long[] shape);

  /** With a null array, the bytes are a direct buffer's. */
  static native void setInput(
      long session, int index, Buffer direct, Object array, long offset, long bytes);

  static native void getOutput(long tensor, Buffer direct, Object array, long offset);

  static native void setFloats(long session, int index, float[] values);

  static native float[] getFloats(long tensor, long count);

  static native void setStrings(long session, int index, byte[] joined, int[] sizes);

  static native byte[] getString(long tensor, int index);

  static native void bindInput(
      long session, int index, long[] shape, Buffer direct, long offset, long bytes);

  static native void bindOutput(long session, int index, Buffer direct, long offset, long bytes);

  static native void run(long session);

  static native void cancel(long session);

  static native void reset(long session);
}
