package twite;

import java.io.ByteArrayOutputStream;
import java.nio.Buffer;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/**
 * One use of a model: its inputs, outputs and state. Inputs start as zeros and survive a run. Calls
 * from several threads take turns, but for {@link #cancel}.
 *
 * <p>A buffer counts from its position to its limit, which stay as they are. It is of the tensor's
 * own kind, such as a FloatBuffer for float32, or a ByteBuffer; either must be in native order.
 */
public final class Session implements AutoCloseable {
  private final Model model;
  private final long modelHandle;
  private final int signature;
  private final String[] inputTypes;
  private final String[] outputTypes;

  // These keep the buffers that the C code points into from being collected: those that are bound,
  // inputs first, and those that the last run's results may lie in.
  private final Buffer[] bound;
  private final Buffer[] boundInLastRun;

  private final Object closing = new Object();
  private long handle; // It changes under both locks. 0 once closed.

  Session(Model model, long modelHandle, int signature, int threads) {
    this.model = model;
    this.modelHandle = modelHandle;
    this.signature = signature;
    inputTypes = typesOf(Native.INPUT);
    outputTypes = typesOf(Native.OUTPUT);
    bound = new Buffer[inputTypes.length + outputTypes.length];
    boundInLastRun = bound.clone();
    handle = Native.createSession(modelHandle, signature, threads);
  }

  /** Returns how many inputs it has. */
  public int inputCount() {
    return inputTypes.length;
  }

  /** Returns how many outputs it has. */
  public int outputCount() {
    return outputTypes.length;
  }

  /** Finds an input by name. */
  public synchronized int inputIndex(String name) {
    live();
    return Native.find(modelHandle, Native.INPUT, signature, Native.encode(name));
  }

  /** Finds an output by name. */
  public synchronized int outputIndex(String name) {
    live();
    return Native.find(modelHandle, Native.OUTPUT, signature, Native.encode(name));
  }

  /** Describes an input as it is now. */
  public synchronized TensorInfo input(int index) {
    return new TensorInfo(Native.sessionTensor(live(), Native.INPUT, index));
  }

  /** Describes an output of the last run. */
  public synchronized TensorInfo output(int index) {
    return new TensorInfo(result(index));
  }

  /** Changes an input's shape. A new shape clears that input and the outputs. */
  public synchronized void resizeInput(int index, long... shape) {
    Native.resize(live(), index, Objects.requireNonNull(shape));
  }

  /** Copies an input in. */
  public synchronized void setInput(int index, Buffer data) {
    Span span = new Span(data, typeOf(inputTypes, "input", index), false);
    Native.setInput(live(), index, data, span.array, span.offset, span.bytes);
  }

  /** The same from real values, which are converted to its type, and quantised if it is. */
  public synchronized void setFloats(int index, float... values) {
    Native.setFloats(live(), index, Objects.requireNonNull(values));
  }

  /** The same for an input of strings. */
  public synchronized void setStrings(int index, String... values) {
    ByteArrayOutputStream joined = new ByteArrayOutputStream();
    int[] sizes = new int[values.length];
    for (int i = 0; i < sizes.length; i++) {
      byte[] bytes = values[i].getBytes(StandardCharsets.UTF_8);
      joined.write(bytes, 0, bytes.length);
      sizes[i] = bytes.length;
    }
    Native.setStrings(live(), index, joined.toByteArray(), sizes);
  }

  /** Has later runs read an input from a direct buffer, with no copy, until it is set again. */
  public synchronized void bindInput(int index, Buffer data) {
    bindInput(index, data, input(index).shape());
  }

  /** The same with another shape. */
  public synchronized void bindInput(int index, Buffer data, long[] shape) {
    Span span = direct(new Span(data, typeOf(inputTypes, "input", index), false));
    Native.bindInput(live(), index, Objects.requireNonNull(shape), data, span.offset, span.bytes);
    bound[index] = data;
  }

  /** Has later runs write an output straight into a direct buffer. Null ends that. */
  public synchronized void bindOutput(int index, Buffer data) {
    String type = typeOf(outputTypes, "output", index);
    if (data == null) {
      Native.bindOutput(live(), index, null, 0, 0);
    } else {
      Span span = direct(new Span(data, type, true));
      Native.bindOutput(live(), index, data, span.offset, span.bytes);
    }
    bound[inputTypes.length + index] = data;
  }

  /** Runs the model. */
  public synchronized void run() {
    try {
      Native.run(live());
    } finally {
      System.arraycopy(bound, 0, boundInLastRun, 0, bound.length);
    }
  }

  /** Makes the run that another thread has in progress fail with the status CANCELLED. */
  public void cancel() {
    synchronized (closing) {
      if (handle != 0) {
        Native.cancel(handle);
      }
    }
  }

  /** Copies an output of the last run into a buffer, which may be larger. */
  public synchronized void getOutput(int index, Buffer to) {
    Span span = new Span(to, typeOf(outputTypes, "output", index), true);
    long tensor = result(index);
    long bytes = Native.tensorFact(tensor, Native.BYTES);
    if (bytes > span.bytes) {
      throw TwiteException.invalid(
          "output " + index + " has " + bytes + " bytes, and the buffer room for " + span.bytes);
    }
    Native.getOutput(tensor, to, span.array, span.offset);
  }

  /** Returns an output's real values, dequantised if it is quantised. */
  public synchronized float[] getFloats(int index) {
    return Native.getFloats(result(index), output(index).elements());
  }

  /** Returns an output of strings. */
  public synchronized String[] getStrings(int index) {
    TensorInfo info = output(index);
    if (!info.type().equals("string") || info.elements() > Integer.MAX_VALUE) {
      throw TwiteException.invalid("output " + index + " cannot be given as strings: " + info);
    }
    String[] strings = new String[(int) info.elements()];
    for (int i = 0; i < strings.length; i++) {
      strings[i] = Native.decode(Native.getString(result(index), i));
    }
    return strings;
  }

  /** Returns a model's state to its first values. */
  public synchronized void reset() {
    Native.reset(live());
  }

  /** Waits for a run in progress. Closing twice does nothing. */
  @Override
  public synchronized void close() {
    long freed;
    synchronized (closing) {
      freed = handle;
      handle = 0;
    }
    if (freed != 0) {
      Native.freeSession(freed);
      model.sessionClosed();
    }
  }

  private long live() {
    if (handle == 0) {
      throw new IllegalStateException("the session is closed");
    }
    return handle;
  }

  private long result(int index) {
    return Native.sessionTensor(live(), Native.OUTPUT, index);
  }

  private String[] typesOf(int kind) {
    String[] types = new String[Native.count(modelHandle, kind, signature)];
    for (int i = 0; i < types.length; i++) {
      types[i] = Native.typeName(Native.modelTensor(modelHandle, kind, signature, i));
    }
    return types;
  }

  private static String typeOf(String[] types, String kind, int index) {
    if (index < 0 || index >= types.length) {
      throw TwiteException.invalid("there is no " + kind + " " + index);
    }
    return types[index];
  }

  private static Span direct(Span span) {
    if (span.array != null) {
      throw TwiteException.invalid("only a direct buffer can be bound");
    }
    return span;
  }
}
