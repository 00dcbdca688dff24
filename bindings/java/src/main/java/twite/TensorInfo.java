package twite;

import java.util.Arrays;

/** What an input or output was like when it was asked for. It holds no data. */
public final class TensorInfo {
  private final String name;
  private final String type;
  private final long[] shape;
  private final boolean[] free;
  private final long bytes;
  private final float[] scales;
  private final int[] zeroPoints;
  private final int quantizedAxis;

  TensorInfo(long tensor) {
    name = Native.decode(Native.tensorName(tensor));
    type = Native.typeName(tensor);
    shape = new long[(int) Native.tensorFact(tensor, Native.RANK)];
    free = new boolean[shape.length];
    bytes = Native.tensorFact(tensor, Native.BYTES);
    scales = new float[(int) Native.tensorFact(tensor, Native.SCALE_COUNT)];
    zeroPoints = new int[scales.length];
    quantizedAxis = Native.describe(tensor, shape, free, scales, zeroPoints);
  }

  /** Returns the signature's name for it, or else the tensor's own. */
  public String name() {
    return name;
  }

  /** Returns "float32", "int8" and so on, as NumPy names them. */
  public String type() {
    return type;
  }

  /** Returns the size of each axis. */
  public long[] shape() {
    return shape.clone();
  }

  /** Returns whether the file leaves the size of this axis open. */
  public boolean isFree(int axis) {
    return free[axis];
  }

  /** Returns the number of elements. */
  public long elements() {
    long count = 1;
    for (long size : shape) {
      count *= size;
    }
    return count;
  }

  /** Returns the size of its data. */
  public long bytes() {
    return bytes;
  }

  /**
   * Returns no scale, one, or one for each index of the quantised axis. A real value is scale ×
   * (stored value − zero point).
   */
  public float[] scales() {
    return scales.clone();
  }

  /** Returns a zero point for each scale. */
  public int[] zeroPoints() {
    return zeroPoints.clone();
  }

  /** Returns the axis along which the scales vary, if there are several. */
  public int quantizedAxis() {
    return quantizedAxis;
  }

  @Override
  public String toString() {
    return name + ": " + type + Arrays.toString(shape);
  }
}
