package twite;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** The bytes from a buffer's position to its limit, once it is known to suit a tensor's type. */
final class Span {
  /** Null for a direct buffer. */
  final Object array;

  final long offset;
  final long bytes;

  Span(Buffer buffer, String type, boolean isWritten) {
    Class<? extends Buffer> wanted = classFor(type);
    if (type.equals("string") || !(buffer instanceof ByteBuffer || wanted.isInstance(buffer))) {
      String given = buffer == null ? "null" : buffer.getClass().getSimpleName();
      throw TwiteException.invalid("a tensor of " + type + " cannot be held in a " + given);
    }
    if (wanted != ByteBuffer.class && orderOf(buffer) != ByteOrder.nativeOrder()) {
      throw TwiteException.invalid("a buffer of " + type + " needs order(ByteOrder.nativeOrder())");
    }
    if (buffer.isReadOnly() && (isWritten || !buffer.isDirect())) {
      throw TwiteException.invalid("the buffer is read-only");
    }
    if (!buffer.isDirect() && !buffer.hasArray()) {
      throw TwiteException.invalid("the buffer is a view of a heap buffer: give that one");
    }
    // Each is read once, so that another thread cannot make them disagree with the capacity.
    long position = buffer.position();
    long limit = Math.max(position, buffer.limit());
    array = buffer.isDirect() ? null : buffer.array();
    offset = (position + (array == null ? 0 : buffer.arrayOffset())) * sizeOfElement(buffer);
    bytes = (limit - position) * sizeOfElement(buffer);
  }

  private static Class<? extends Buffer> classFor(String type) {
    switch (type) {
      case "float32":
      case "complex64":
        return FloatBuffer.class;
      case "float64":
        return DoubleBuffer.class;
      case "float16":
      case "bfloat16":
      case "int16":
      case "uint16":
        return ShortBuffer.class;
      case "int32":
      case "uint32":
        return IntBuffer.class;
      case "int64":
      case "uint64":
        return LongBuffer.class;
      default:
        return ByteBuffer.class;
    }
  }

  private static int sizeOfElement(Buffer buffer) {
    if (buffer instanceof ByteBuffer || buffer instanceof ShortBuffer) {
      return buffer instanceof ByteBuffer ? 1 : 2;
    }
    return buffer instanceof FloatBuffer || buffer instanceof IntBuffer ? 4 : 8;
  }

  private static ByteOrder orderOf(Buffer buffer) {
    if (buffer instanceof ByteBuffer) {
      return ((ByteBuffer) buffer).order();
    } else if (buffer instanceof FloatBuffer) {
      return ((FloatBuffer) buffer).order();
    } else if (buffer instanceof IntBuffer) {
      return ((IntBuffer) buffer).order();
    } else if (buffer instanceof LongBuffer) {
      return ((LongBuffer) buffer).order();
    } else if (buffer instanceof ShortBuffer) {
      return ((ShortBuffer) buffer).order();
    }
    return ((DoubleBuffer) buffer).order();
  }
}
