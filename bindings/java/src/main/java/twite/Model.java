package twite;

import java.io.FileDescriptor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/**
 * The packed weights of a model's file, whose content tells its format. Threads may share it. Its
 * memory is given back once it and all its sessions are closed.
 */
public final class Model implements AutoCloseable {
  /** How to open a model. */
  public static final class Options {
    private long memoryLimit;
    private boolean resizable;

    /** Limits the bytes of the model and all its sessions together. 0 is no limit. */
    public Options memoryLimit(long bytes) {
      if (bytes < 0) {
        throw TwiteException.invalid("the memory limit is negative");
      }
      memoryLimit = bytes;
      return this;
    }

    /** Lets sessions change the input dimensions that an ONNX file fixes. */
    public Options resizable(boolean allowed) {
      resizable = allowed;
      return this;
    }
  }

  private final long handle;
  private ByteBuffer borrowed;
  private boolean isClosed;
  private int sessions;

  private Model(long handle, ByteBuffer borrowed) {
    this.handle = handle;
    this.borrowed = borrowed;
  }

  /** Opens a file, which may be changed or removed afterwards. */
  public static Model open(String path) {
    return open(path, new Options());
  }

  /** The same, with options. */
  public static Model open(String path, Options how) {
    return new Model(Native.openPath(Native.encode(path), how.memoryLimit, how.resizable), null);
  }

  /**
   * Opens the bytes from a buffer's position to its limit. A direct buffer is not copied, and must
   * not change until the model and its sessions are closed.
   */
  public static Model open(ByteBuffer file) {
    return open(file, new Options());
  }

  /** The same, with options. */
  public static Model open(ByteBuffer file, Options how) {
    ByteBuffer own = file.slice();
    if (!own.isDirect()) {
      own = ByteBuffer.allocateDirect(own.remaining()).put(own);
    }
    return new Model(Native.openMemory(own, own.capacity(), how.memoryLimit, how.resizable), own);
  }

  /**
   * Opens a part of an open file, such as an asset of an app. A length of 0 is all the rest. The
   * descriptor may be closed afterwards. On Windows, open a path or a mapped buffer instead.
   */
  public static Model open(FileDescriptor file, long offset, long length, Options how) {
    return open(Native.numberOf(Objects.requireNonNull(file)), offset, length, how);
  }

  /** The same by the descriptor's number, as Android's ParcelFileDescriptor.getFd gives it. */
  public static Model open(int descriptor, long offset, long length, Options how) {
    if (offset < 0 || length < 0) {
      throw TwiteException.invalid("the offset or the length is negative");
    }
    return new Model(
        Native.openDescriptor(descriptor, offset, length, how.memoryLimit, how.resizable), null);
  }

  /** Returns "tflite", "circle", "onnx" or "ms". */
  public synchronized String format() {
    return Native.format(live());
  }

  /** Returns the names of its entry points. The first is the main graph's, and may be empty. */
  public synchronized List<String> signatures() {
    List<String> names = new ArrayList<>();
    for (int i = 0; i < Native.count(live(), Native.SIGNATURE, 0); i++) {
      names.add(Native.decode(Native.signatureName(handle, i)));
    }
    return Collections.unmodifiableList(names);
  }

  /** Describes the main graph's inputs. */
  public synchronized List<TensorInfo> inputs() {
    return describe(Native.INPUT);
  }

  /** Describes the main graph's outputs. */
  public synchronized List<TensorInfo> outputs() {
    return describe(Native.OUTPUT);
  }

  /** Starts a session of the main graph, on the CPUs that the process may use, up to 4. */
  public Session createSession() {
    return createSession(0);
  }

  /** The same on this many threads, with the caller's. */
  public synchronized Session createSession(int threads) {
    return start(0, threads);
  }

  /** The same for another entry point. */
  public synchronized Session createSession(int threads, String signature) {
    return start(Native.find(live(), Native.SIGNATURE, 0, Native.encode(signature)), threads);
  }

  /** Sessions that are still open go on working. Closing twice does nothing. */
  @Override
  public synchronized void close() {
    if (!isClosed) {
      isClosed = true;
      freeIfUnused();
    }
  }

  synchronized void sessionClosed() {
    sessions--;
    freeIfUnused();
  }

  private void freeIfUnused() {
    if (isClosed && sessions == 0) {
      Native.freeModel(handle);
      borrowed = null;
    }
  }

  private long live() {
    if (isClosed) {
      throw new IllegalStateException("the model is closed");
    }
    return handle;
  }

  private Session start(int signature, int threads) {
    if (threads < 0) {
      throw TwiteException.invalid("the number of threads is negative");
    }
    Session session = new Session(this, live(), signature, threads);
    sessions++;
    return session;
  }

  private List<TensorInfo> describe(int kind) {
    List<TensorInfo> tensors = new ArrayList<>();
    for (int i = 0; i < Native.count(live(), kind, 0); i++) {
      tensors.add(new TensorInfo(Native.modelTensor(handle, kind, 0, i)));
    }
    return Collections.unmodifiableList(tensors);
  }
}
