// The core's views of FlatBuffers and Protocol Buffers, for twite/_wire.py. A table is a tuple of
// tw_fb_table's numbers, and a part of the bytes is its start and its count.
#include "native.h"

#include "formats/tflite/tables.h"
#include "formats/wire/flatbuffer.h"
#include "formats/wire/protobuf.h"

static PyObject *finish(Py_buffer *data, bool damaged, PyObject *result) {
  PyBuffer_Release(data);
  if (!damaged) return result;
  Py_XDECREF(result);
  return raise_error(&(twite_error){TWITE_INVALID, "the model is truncated or damaged"});
}

static PyObject *table_of(tw_fb_table table) {
  if (!table.position) Py_RETURN_NONE;
  return Py_BuildValue("nnn", (Py_ssize_t)table.position, (Py_ssize_t)table.vtable,
                       (Py_ssize_t)table.slots);
}

PyObject *read_root(PyObject *module, PyObject *arguments) {
  (void)module;
  Py_buffer data;
  if (!PyArg_ParseTuple(arguments, "y*", &data)) return NULL;
  tw_fb file = {data.buf, (size_t)data.len};
  PyObject *root = table_of(tw_fb_root(&file));
  return finish(&data, file.damaged, root);
}

static PyObject *slot_as(tw_fb_table table, size_t slot, const char *kind, size_t size) {
  if (strcmp(kind, "table") == 0) return table_of(tw_fb_child(table, slot));
  if (strcmp(kind, "number") == 0)
    return PyLong_FromLongLong(size == 1   ? tw_fb_u8(table, slot, 0)
                               : size == 4 ? tw_fb_i32(table, slot, 0)
                                           : tw_fb_i64(table, slot, 0));
  const tw_fb_vector items = tw_fb_list(table, slot, size);
  if (strcmp(kind, "numbers") == 0)
    return Py_BuildValue("nn", (Py_ssize_t)(items.items ? items.items - table.file->bytes : 0),
                         (Py_ssize_t)items.count);
  PyObject *tables = PyList_New(0);
  for (size_t i = 0; tables && i < items.count; i++)
    append(&tables, table_of(tw_fb_table_at(items, i)));
  return tables;
}

PyObject *read_slot(PyObject *module, PyObject *arguments) {
  (void)module;
  Py_buffer data;
  Py_ssize_t position, vtable, slots;
  unsigned char slot, size;
  const char *kind;
  if (!PyArg_ParseTuple(arguments, "y*(nnn)bsb", &data, &position, &vtable, &slots, &slot, &kind,
                        &size))
    return NULL;
  tw_fb file = {data.buf, (size_t)data.len};
  PyObject *value = slot_as((tw_fb_table){&file, (size_t)position, (size_t)vtable, (size_t)slots},
                            slot, kind, size);
  return finish(&data, file.damaged, value);
}

PyObject *read_fields(PyObject *module, PyObject *arguments) {
  (void)module;
  Py_buffer data;
  if (!PyArg_ParseTuple(arguments, "y*", &data)) return NULL;
  tw_pb_file file = {.steps_left = &(uint64_t){UINT64_MAX}};
  tw_pb rest = {data.buf, (size_t)data.len, &file};
  PyObject *fields = PyList_New(0);
  for (tw_pb_field field; fields && tw_pb_next(&rest, &field);) {
    const Py_ssize_t start =
        field.content.bytes ? field.content.bytes - (const unsigned char *)data.buf : 0;
    append(&fields, Py_BuildValue("KLnn", (unsigned long long)field.number, (long long)field.value,
                                  start, (Py_ssize_t)field.content.size));
  }
  return finish(&data, file.damaged, fields);
}

PyObject *copy_tables(PyObject *module, PyObject *arguments) {
  (void)module;
  Py_buffer data, copy;
  if (!PyArg_ParseTuple(arguments, "y*w*", &data, &copy)) return NULL;
  const bool fits = copy.len == data.len;
  if (fits) tw_tflite_copy_tables((tw_fb){data.buf, (size_t)data.len}, copy.buf);
  PyBuffer_Release(&copy);
  return finish(&data, !fits, Py_NewRef(Py_None));
}
