import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import twite.Model;
import twite.Session;

/**
 * Prints a small model's time in milliseconds: java TimeCall.java MODEL bound|arrays SECONDS. It is
 * the least mean of a thousand calls.
 */
public final class TimeCall {
  private static final int CALLS = 1000;

  private static ByteBuffer room(long bytes) {
    return ByteBuffer.allocateDirect((int) bytes).order(ByteOrder.nativeOrder());
  }

  /** With "arrays", each call also copies an input in and an output out. */
  public static void main(String[] arguments) {
    try (Model model = Model.open(arguments[0]);
        Session session = model.createSession(1)) {
      boolean copies = arguments[1].equals("arrays");
      float[] values = new float[(int) session.input(0).elements()];
      if (!copies) {
        session.bindInput(0, room(session.input(0).bytes()));
        session.bindOutput(0, room(session.output(0).bytes()));
      }
      long least = Long.MAX_VALUE;
      long end = System.nanoTime() + (long) (Double.parseDouble(arguments[2]) * 1e9);
      while (System.nanoTime() < end) {
        long start = System.nanoTime();
        for (int i = 0; i < CALLS; i++) {
          if (copies) {
            session.setFloats(0, values);
            session.run();
            session.getFloats(0);
          } else {
            session.run();
          }
        }
        least = Math.min(least, System.nanoTime() - start);
      }
      System.out.println(least / 1e6 / CALLS);
    }
  }
}
