package twite;

/** A refusal or a failure. Its message may quote any text from the model. */
public final class TwiteException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kinds of failure, in the order of the C API's. */
  public enum Status {
    /** A damaged model, or an argument that does not fit. */
    INVALID,
    /** A sound model that needs something Twite lacks. */
    UNSUPPORTED,
    /** Over one of Twite's limits. */
    LIMIT,
    /** The memory limit or the machine's memory was reached. */
    NO_MEMORY,
    /** A file could not be read, or a thread not started. */
    SYSTEM,
    /** Another thread cancelled the run. */
    CANCELLED
  }

  private final Status status;

  TwiteException(Status status, String message) {
    super(message);
    this.status = status;
  }

  static TwiteException invalid(String message) {
    return new TwiteException(Status.INVALID, message);
  }

  /** Returns what kind of failure this is. */
  public Status status() {
    return status;
  }
}
