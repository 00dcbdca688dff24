// A program on the package's declarations. It is only compiled.
import { Model, type Tensor, TwiteError } from "twite";

export async function classify(file: ArrayBuffer, picture: ImageData): Promise<Float32Array> {
  const model = await Model.open(file, { memoryLimit: 1 << 28 });
  const session = model.createSession({ profile: true });
  session.setPicture(0, picture, { mean: 127.5, std: [1, 2, 3] });
  const outputs: Tensor[] = session.run({ state: { data: new Float32Array(2), shape: [1, 2] } });
  // @ts-expect-error: numbers come in typed arrays.
  session.run([[1, 2, 3]]);
  // @ts-expect-error: models come from Model.open.
  new Model();
  return session.getFloats(outputs[0].name);
}

export const isTooLarge = (error: unknown) =>
  error instanceof TwiteError && error.code === "no-memory";
