/**
 * Runs TFLite, ONNX, Circle and MindSpore Lite models. Open a {@link twite.Model}, and run it in a
 * {@link twite.Session}. The library {@code twite_jni} must be where the JVM looks for libraries.
 */
package twite;
