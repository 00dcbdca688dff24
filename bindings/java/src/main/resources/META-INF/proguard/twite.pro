# libtwite_jni finds these by name.
-keep class twite.Native { *; }
