# The targets for other systems and languages; see docs/platforms.md.
.PHONY: windows test-windows check-apple test-musl java test-java web test-web lint-java lint-web
.PHONY: bench-platforms

# $(call cases,COMMAND,ARGUMENTS) runs the published models, if they lie beside the project.
cases = $(if $(CHECK_CASES),$(PYTHON) $(CHECK_CASES) --twite "$(1)" $(2),true)
LIBRARIES_ONLY := -DTWITE_CLI=OFF -DTWITE_INSTALL=OFF
PLAIN_TESTS := $(LIBRARIES_ONLY) -DTWITE_TESTS=ON -DTWITE_CMOCKA=OFF
# $(call tidy,FOLDER,WORDS) checks the files that `make lint` does not compile.
tidy = $(NEED) clang-tidy && $(PYTHON) scripts/clang_tidy.py $(1) $(2)
toolchain = --no-warn-unused-cli -DCMAKE_TOOLCHAIN_FILE=cmake/toolchains/$(1).cmake

# ---- Windows

MINGW := $(PLAIN_TESTS) $(call toolchain,mingw)
MINGW_PACKAGES := cmake ninja-build g++-mingw-w64-x86-64-posix

windows:
	@$(NEED) $(MINGW_PACKAGES)
	@$(call compile,build/windows,$(MINGW),twite_shared twite_static twite_plugin twite_tflite \
	  twite_onnxruntime time_model)

test-windows: test-tools
	@$(NEED) $(MINGW_PACKAGES) wine wine64
	@scripts/need-onnxruntime-headers $(ORT_HEADERS)
	@$(call compile,build/windows,$(MINGW) -DORT_HEADERS="$(abspath $(ORT_HEADERS))",all run_onnxruntime)
	$(PYTHON) scripts/check_exports.py build/windows
	$(call tidy,build/windows,/windows/ /windows.c)
	scripts/with-wine build/windows $(MAKE) --no-print-directory --jobs $(JOBS) --output-sync \
	  -f scripts/wine.mk PYTHON=$(PYTHON) CHECK_CASES=$(CHECK_CASES)

# ---- Apple's systems and musl

# These are about compiling and linking, so they are not optimised.
UNOPTIMISED := -DCMAKE_BUILD_TYPE=Unoptimised -DCMAKE_C_FLAGS_UNOPTIMISED=-O0

define for_macos
@$(call compile,build/macos-$(1),$(LIBRARIES_ONLY) $(UNOPTIMISED) $(call toolchain,apple) \
  -DZIG_LIBC="$$(realpath $(VENV)/lib/python3*/site-packages/ziglang/lib/libc)" \
  -DCMAKE_OSX_ARCHITECTURES=$(1) -DTWITE_WERROR=ON -DTWITE_DRIVERS=ON)
$(PYTHON) scripts/check_exports.py build/macos-$(1)
endef

check-apple:
	@$(NEED) cmake ninja-build clang-22 lld-22 llvm-22
	@scripts/need-python $(VENV) requirements/apple.txt
	$(call for_macos,arm64)
	$(call for_macos,x86_64)
	$(call tidy,build/macos-x86_64,os/apple/ os/bsd/ plugin/posix.c)

test-musl:
	@$(NEED) cmake ninja-build musl-tools
	@$(call compile,build/musl,$(PLAIN_TESTS) $(UNOPTIMISED) $(NO_VECTORS) -DCMAKE_C_COMPILER=musl-gcc)
	cd build/musl && ctest $(CTEST) -E 'kernels|math|failures|soak'

# ---- Java

JAVA := bindings/java
JAVA_SOURCES = $(wildcard $(JAVA)/src/main/java/twite/*.java)
JAVAC := javac --release 8 -encoding UTF-8 -Xlint:all,-options -Werror
JUNIT := /usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar
JAR := $(BUILD)/java/twite.jar

java:
	@command -v javac >/dev/null || $(NEED) default-jdk-headless
	@$(NEED) $(BUILD_PACKAGES)
	@export JAVA_HOME="$${JAVA_HOME:-$$(realpath "$$(command -v javac)" | sed 's|/bin/javac||')}" && \
	  $(call compile,$(BUILD),-DTWITE_JAVA=ON,twite_jni)
	@rm -rf $(BUILD)/java && mkdir -p $(BUILD)/java/classes/META-INF/maven/twite/twite
	@$(JAVAC) -d $(BUILD)/java/classes $(JAVA_SOURCES)
	@cp $(JAVA)/pom.xml $(BUILD)/java/classes/META-INF/maven/twite/twite
	@cp -R $(JAVA)/src/main/resources/. $(BUILD)/java/classes
	jar --create --file $(JAR) -C $(BUILD)/java/classes .

# The JVM's checks of JNI mostly just print a warning.
test-java: java test-tools
	@$(NEED) junit4
	$(call tidy,$(BUILD),$(JAVA))
	@$(PYTHON) tests/binding_models.py $(BUILD)/java/models
	@$(JAVAC) -cp $(JAR):$(JUNIT) -d $(BUILD)/java/tests $(JAVA)/src/test/java/twite/*.java
	java -Xcheck:jni -Djava.library.path=$(BUILD) -Dmodels=$(BUILD)/java/models \
	  -cp $(JAR):$(JUNIT):$(BUILD)/java/tests org.junit.runner.JUnitCore twite.ApiTest \
	  >$(BUILD)/java/log 2>&1; status=$$?; cat $(BUILD)/java/log; exit $$status
	@! grep -i 'warning' $(BUILD)/java/log

lint-java:
	@$(NEED) checkstyle
	@mkdir -p build
	checkstyle -c /google_checks.xml $(JAVA)/src bench/platforms/*.java | tee build/checkstyle.log
	@grep -q 'Audit done' build/checkstyle.log && ! grep -q '^\[' build/checkstyle.log

# ---- The browser and Node

WASM := $(PLAIN_TESTS) $(call toolchain,wasm)
TSC := NODE_PATH=/usr/share/nodejs tsc
WASM_OPT ?= build/binaryen/bin/wasm-opt
# Packing the data's runs of zeros would only make it compress worse.
SHRINK := --strip-debug --strip-producers --low-memory-unused --skip-pass memory-packing \
          -Oz --flatten --rereloop -Oz -Oz

web:
	@$(NEED) cmake ninja-build clang-22 lld-22 libclang-rt-22-dev-wasm32 wasi-libc node-typescript
	@command -v npm >/dev/null || $(NEED) npm
	@$(if $(filter build/%,$(WASM_OPT)),scripts/need-conda build/binaryen binaryen=121)
	@$(call compile,build/web,$(WASM),twite_web)
	@[ build/web/twite.wasm -nt build/web/linked.wasm ] || \
	  $(WASM_OPT) $(SHRINK) build/web/linked.wasm -o build/web/twite.wasm
	@rm -rf build/web/package build/web/page && mkdir -p build/web/package build/web/page/demo
	@cp LICENSE bindings/web/package.json bindings/web/twite.js build/web/twite.wasm build/web/package
	@$(TSC) --allowJs --declaration --emitDeclarationOnly --target es2022 --module es2022 \
	  build/web/package/twite.js
	@cp bindings/web/page/* bindings/web/twite.js build/web/twite.wasm build/web/page
	@cp $(addprefix demo/,fashion.tflite picture.png labels.txt LICENSE.fashion-mnist) build/web/page/demo
	cd build/web && npm pack --offline --silent ./package

test-web: web test-tools
	@$(NEED) chromium-headless-shell
	@scripts/need-python $(VENV) requirements/web.txt
	@$(call compile,build/web,$(WASM))
	$(call tidy,build/web,os/wasi/ bindings/web/ requantize.simd.c)
	@$(PYTHON) tests/binding_models.py build/web/models
	@rm -rf build/web/app && mkdir build/web/app && cp tests/web/package.json tests/web/typed.ts build/web/app
	cd build/web/app && npm install --offline --silent --no-audit ../twite-*.tgz
	cd build/web/app && $(TSC) --strict --noEmit --target es2022 --moduleResolution node typed.ts
	cd build/web && ctest $(CTEST)
	node --test tests/web/api.test.js
	$(call cases,node tests/web/run.js)
	$(PYTHON) -m pytest tests/web $(ARGS)

lint-web:
	@$(NEED) node-typescript
	@scripts/need-conda build/biome biome=2.4.10
	build/biome/bin/biome ci --error-on-warnings
	$(TSC) --project bindings/web

# ---- Times

bench-platforms: windows java web
	@$(NEED) wine wine64
	@scripts/need-python $(VENV) requirements/bench.txt
	@$(call compile,$(BUILD),-DTWITE_DRIVERS=ON,time_model)
	TWITE_BUILD=$(BUILD) scripts/with-wine build/windows $(PYTHON) -m bench.platforms $(ARGS)
