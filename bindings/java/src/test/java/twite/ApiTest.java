package twite;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import twite.TwiteException.Status;

/** The Java API, on the models that tests/binding_models.py wrote to the folder in "models". */
public class ApiTest {
  @Rule public TemporaryFolder scratch = new TemporaryFolder();

  private static String path(String name) {
    return System.getProperty("models") + "/" + name;
  }

  private static byte[] read(String name) throws IOException {
    return Files.readAllBytes(Paths.get(path(name)));
  }

  /** The session outlives its model. */
  private static Session start(String name) {
    try (Model model = Model.open(path(name))) {
      return model.createSession(2);
    }
  }

  private static FloatBuffer direct(float... values) {
    ByteBuffer bytes = ByteBuffer.allocateDirect(4 * values.length).order(ByteOrder.nativeOrder());
    bytes.asFloatBuffer().put(values);
    return bytes.asFloatBuffer();
  }

  private static void refused(Status status, String words, Runnable call) {
    TwiteException failure = assertThrows(TwiteException.class, call::run);
    assertTrue(failure.getMessage(), failure.getMessage().contains(words));
    assertEquals(status, failure.status());
  }

  private static void seesTheBoot(Model opened) throws IOException {
    try (Model model = opened;
        Session session = model.createSession()) {
      session.setInput(0, ByteBuffer.wrap(read("boot.bin")));
      System.gc();
      session.run();
      assertArrayEquals(
          new float[] {0, 0, 0, 0, 0, 0, 0, 1 / 256f, 0, 255 / 256f}, session.getFloats(0), 0);
    }
  }

  @Test
  public void opensFromPathsBuffersAndDescriptors() throws IOException {
    byte[] file = read("fashion.tflite");
    seesTheBoot(Model.open(path("fashion.tflite")));
    seesTheBoot(Model.open(ByteBuffer.wrap(file).asReadOnlyBuffer()));
    ByteBuffer odd = ByteBuffer.allocateDirect(file.length + 3);
    odd.put(new byte[3]).put(file).position(3);
    seesTheBoot(Model.open(odd));
    assertEquals(3, odd.position());

    Path archive = scratch.newFile().toPath();
    Model model;
    try (RandomAccessFile out = new RandomAccessFile(archive.toFile(), "rw")) {
      out.seek(70001);
      out.write(file);
      out.write(new byte[99]);
      model = Model.open(out.getFD(), 70001, file.length, new Model.Options());
    }
    Files.delete(archive);
    seesTheBoot(model);
  }

  @Test
  public void describesTheModel() {
    try (Model model = Model.open(path("fashion.tflite"))) {
      assertEquals("tflite", model.format());
      assertEquals("picture: uint8[1, 28, 28, 1]", model.inputs().get(0).toString());
      assertArrayEquals(new float[] {1 / 256f}, model.outputs().get(0).scales(), 0);
      assertArrayEquals(new int[] {0}, model.outputs().get(0).zeroPoints());
      model.createSession(1, model.signatures().get(0)).close();
      refused(Status.INVALID, "absent", () -> model.createSession(1, "absent"));
    }
    try (Model model = Model.open(path("scaled.onnx"))) {
      assertTrue(model.inputs().get(0).isFree(0));
      assertFalse(model.inputs().get(0).isFree(1));
    }
  }

  @Test
  public void namesMayHoldAnyBytes() {
    try (Session session = start("not-text.onnx")) {
      assertTrue(session.output(0).name().matches("\\x{FFFD}+!"));
      refused(Status.INVALID, "🐦", () -> session.outputIndex("🐦"));
      refused(Status.INVALID, "zero", () -> session.inputIndex("x\0"));
    }
  }

  @Test
  public void boundBuffersAreNotCopied() {
    FloatBuffer in = direct(9, 1, 1, 1, 2, 2, 2);
    FloatBuffer out = direct(new float[7]);
    in.position(1);
    out.position(1);
    try (Session session = start("scaled.onnx")) {
      session.bindInput(session.inputIndex("x"), in, new long[] {2, 3});
      session.bindOutput(session.outputIndex("y"), out);
      session.run();
      in.put(6, 5);
      session.run();
      out.position(0);
      assertEquals(direct(0, 1, 2, 3, 2, 4, 15), out);
      session.bindOutput(0, null);
      in.put(6, 0);
      session.run();
      assertEquals(15, out.get(6), 0);
      assertEquals(0, session.getFloats(0)[5], 0);
    }
  }

  @Test
  public void boundBuffersStayAlive() {
    float[] ones = new float[3 << 20];
    Arrays.fill(ones, 1);
    try (Session session = start("scaled.onnx")) {
      session.bindInput(0, direct(ones), new long[] {1 << 20, 3});
      session.bindOutput(0, direct(ones));
      System.gc();
      session.run();
      session.bindOutput(0, direct(ones));
      System.gc();
      assertEquals(3, session.getFloats(0)[ones.length - 1], 0);
    }
  }

  @Test
  public void copiesArraysAndStrings() {
    try (Session session = start("integers.onnx")) {
      long[] got = new long[4];
      session.resizeInput(0, 2);
      session.setInput(0, LongBuffer.wrap(new long[] {7, Long.MIN_VALUE, 3, 7}, 1, 2).slice());
      session.run();
      session.getOutput(0, LongBuffer.wrap(got, 1, 3));
      assertArrayEquals(new long[] {0, Long.MIN_VALUE, 3, 0}, got);
      session.resizeInput(0, 0);
      session.bindInput(0, ByteBuffer.allocateDirect(0).order(ByteOrder.nativeOrder()));
      session.run();
      assertEquals(0, session.getFloats(0).length);
    }
    try (Session session = start("strings.onnx")) {
      String[] texts = {"", "a\0b", "🐦"};
      session.resizeInput(0, 3);
      session.setStrings(0, texts);
      session.run();
      assertArrayEquals(texts, session.getStrings(0));
      refused(Status.INVALID, "string", () -> session.setInput(0, ByteBuffer.allocate(12)));
    }
  }

  @Test
  public void resetRestoresTheState() {
    try (Session session = start("noise.onnx")) {
      session.run();
      final float[] first = session.getFloats(0);
      session.run();
      assertFalse(Arrays.equals(first, session.getFloats(0)));
      session.reset();
      session.run();
      assertArrayEquals(first, session.getFloats(0), 0);
    }
  }

  @Test
  public void wrongTypesAndSizesAreRefused() {
    try (Session s = start("fixed.onnx")) {
      refused(Status.INVALID, "run the session first", () -> s.getFloats(0));
      refused(Status.INVALID, "float32", () -> s.setInput(0, IntBuffer.allocate(3)));
      refused(Status.INVALID, "null", () -> s.setInput(0, null));
      refused(Status.INVALID, "nativeOrder", () -> s.setInput(0, ByteBuffer.allocate(12)));
      refused(Status.INVALID, "12 bytes", () -> s.setInput(0, FloatBuffer.allocate(4)));
      refused(Status.INVALID, "12 bytes", () -> s.bindInput(0, direct(1, 2)));
      refused(Status.INVALID, "3 ", () -> s.setFloats(0, 1, 2));
      refused(Status.INVALID, "string", () -> s.setStrings(0, "a", "b", "c"));
      refused(Status.INVALID, "direct", () -> s.bindInput(0, FloatBuffer.allocate(3)));
      refused(Status.INVALID, "read-only", () -> s.bindOutput(0, direct(1).asReadOnlyBuffer()));
      refused(Status.INVALID, "no input -1", () -> s.input(-1));
      refused(Status.INVALID, "no output 1", () -> s.bindOutput(1, null));
      assertThrows(TwiteException.class, () -> s.setFloats(-1, 1, 2, 3));
      assertThrows(TwiteException.class, () -> s.resizeInput(0, 2, 3));
      assertThrows(TwiteException.class, () -> s.resizeInput(0, -1, 3));
      assertThrows(TwiteException.class, () -> s.resizeInput(0, new long[100]));
      ByteBuffer crooked = ByteBuffer.allocateDirect(13).order(ByteOrder.nativeOrder());
      crooked.position(1);
      refused(Status.INVALID, "aligned", () -> s.bindInput(0, crooked));

      s.setFloats(0, 1, 1, 1);
      s.bindOutput(0, direct(0, 0));
      assertEquals(Status.LIMIT, assertThrows(TwiteException.class, s::run).status());
      refused(Status.INVALID, "room for 8", () -> s.getOutput(0, FloatBuffer.allocate(2)));
      refused(Status.INVALID, "strings", () -> s.getStrings(0));
      assertArrayEquals(new float[] {1, 2, 3}, s.getFloats(0), 0);
    }
    try (Model model = Model.open(path("fixed.onnx"), new Model.Options().resizable(true));
        Session session = model.createSession()) {
      session.resizeInput(0, 2, 3);
      assertEquals(24, session.input(0).bytes());
    }
  }

  @Test
  public void damagedModelsAreRefused() throws IOException {
    refused(Status.SYSTEM, "absent: No such file", () -> Model.open(path("absent")));
    refused(Status.SYSTEM, "descriptor", () -> Model.open(-1, 0, 0, new Model.Options()));
    refused(Status.INVALID, "empty", () -> Model.open(ByteBuffer.allocateDirect(0)));
    refused(Status.UNSUPPORTED, "<b>名</b>", () -> Model.open(path("unknown.onnx")));
    byte[] file = read("fashion.tflite");
    assertThrows(TwiteException.class, () -> Model.open(ByteBuffer.wrap(file, 0, 20000)));
    Random random = new Random(1);
    int refusals = 0;
    for (int turn = 0; turn < 300; turn++) {
      byte[] damaged = file.clone();
      for (int i = 0; i < 20; i++) {
        damaged[random.nextInt(damaged.length)] = (byte) random.nextInt();
      }
      try (Model model = Model.open(ByteBuffer.wrap(damaged), limited());
          Session session = model.createSession(1)) {
        session.run();
      } catch (TwiteException failure) {
        refusals++;
      }
    }
    assertTrue(refusals > 0);
  }

  private static Model.Options limited() {
    return new Model.Options().memoryLimit(16 << 20);
  }

  @Test
  public void lackOfMemoryIsAnException() {
    Model.Options tiny = new Model.Options().memoryLimit(100);
    refused(Status.NO_MEMORY, "memory", () -> Model.open(path("fashion.tflite"), tiny));
    try (Model model = Model.open(path("scaled.onnx"), limited());
        Session session = model.createSession()) {
      refused(Status.NO_MEMORY, "memory", () -> session.resizeInput(0, 1 << 24, 3));
      session.resizeInput(0, 1, 3);
      session.run();
    }
  }

  @Test
  public void useAfterCloseIsAnException() {
    Model model = Model.open(path("fixed.onnx"));
    final Session session = model.createSession();
    model.close();
    model.close();
    assertThrows(IllegalStateException.class, model::inputs);
    assertThrows(IllegalStateException.class, model::createSession);
    session.run();
    session.close();
    session.close();
    session.cancel();
    assertThrows(IllegalStateException.class, session::run);
    assertThrows(IllegalStateException.class, () -> session.getFloats(0));
    assertThrows(IllegalStateException.class, () -> session.inputIndex("x"));
    assertThrows(IllegalStateException.class, () -> session.bindInput(0, direct(1, 2, 3)));
  }

  @Test
  public void anotherThreadCancels() throws InterruptedException {
    try (Session session = start("counter.onnx")) {
      session.setInput(0, LongBuffer.wrap(new long[] {Long.MAX_VALUE}));
      CompletableFuture<TwiteException> run =
          CompletableFuture.supplyAsync(() -> assertThrows(TwiteException.class, session::run));
      while (!run.isDone()) {
        session.cancel();
        Thread.sleep(1);
      }
      assertEquals(Status.CANCELLED, run.join().status());
    }
  }
}
