<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>twite</groupId>
  <artifactId>twite</artifactId>
  <version>0.1.0</version>
  <name>Twite</name>
  <description>Runs TFLite, ONNX, Circle and MindSpore Lite models</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
    </license>
  </licenses>
  <properties>
    <maven.compiler.release>8</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- The tests need the native library and their models, which `make test-java` makes. -->
    <maven.test.skip>true</maven.test.skip>
  </properties>
</project>
