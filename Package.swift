// swift-tools-version:5.5
// Twite's C API as the Swift module `Twite`. The kernels are compiled once for each instruction
// set, which Swift's own build cannot do, so this wraps what CMake has built: the framework from
// scripts/make-xcframework if that is here, and otherwise an installed Twite.
import Foundation
import PackageDescription

let framework = "build/Twite.xcframework"
let root = URL(fileURLWithPath: #filePath).deletingLastPathComponent()
let hasFramework = FileManager.default.fileExists(atPath: root.appendingPathComponent(framework).path)

let package = Package(
  name: "Twite",
  platforms: [.macOS(.v11), .iOS(.v13)],
  products: [.library(name: "Twite", targets: ["Twite"])],
  targets: [
    hasFramework
      ? .binaryTarget(name: "Twite", path: framework)
      : .systemLibrary(name: "Twite", path: "bindings/swift", pkgConfig: "twite")
  ]
)
