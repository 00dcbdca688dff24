# Huawei's NPUs, through the Neural Network Runtime of HarmonyOS and OpenHarmony.
find_package(Threads REQUIRED)
twite_add_delegate(nnrt)
target_link_libraries(twite_delegate_nnrt PRIVATE delegate_common Threads::Threads)
