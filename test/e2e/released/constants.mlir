module {
  func.func @main(%arg0: tensor<3xi64> {graph.name = "at"}, %arg1: tensor<2xf32> {graph.name = "past.0/gr\C3\B6\C3\9Fe \22k\22"}) -> (tensor<3xf16> {graph.name = "f16"}, tensor<3xbf16> {graph.name = "bf16"}, tensor<3xf32> {graph.name = "f32"}, tensor<3xf64> {graph.name = "f64"}, tensor<3xi8> {graph.name = "i8"}, tensor<3xi16> {graph.name = "i16"}, tensor<3xi32> {graph.name = "i32"}, tensor<3xi64> {graph.name = "i64"}, tensor<3xui8> {graph.name = "u8"}, tensor<3xui16> {graph.name = "u16"}, tensor<3xui32> {graph.name = "u32"}, tensor<3xui64> {graph.name = "u64"}, tensor<3xi1> {graph.name = "bool"}, tensor<5xf32> {graph.name = "special"}, tensor<2x2xf32> {graph.name = "splat"}, tensor<0x2xf32> {graph.name = "empty"}, tensor<3xui8> {graph.name = "gather"}, tensor<2xf32> {graph.name = "present", graph.state = 1 : i64}) {
    %0 = graph.constant {graph.outputs = ["f16"]} dense<[-9.997550e-02, 3.332520e-01, 6.000000e+04]> : tensor<3xf16>
    %1 = graph.constant {graph.outputs = ["bf16"]} dense<[-1.000980e-01, 3.339840e-01, 5.990400e+04]> : tensor<3xbf16>
    %2 = graph.constant {graph.outputs = ["f32"]} dense<[-1.000000e-01, 0.333333343, 6.000000e+04]> : tensor<3xf32>
    %3 = graph.constant {graph.outputs = ["f64"]} dense<[-1.000000e-01, 0.33333333333333331, 6.000000e+04]> : tensor<3xf64>
    %4 = graph.constant {graph.outputs = ["i8"]} dense<[-128, 1, 127]> : tensor<3xi8>
    %5 = graph.constant {graph.outputs = ["i16"]} dense<[-32768, 1, 32767]> : tensor<3xi16>
    %6 = graph.constant {graph.outputs = ["i32"]} dense<[-2147483648, 1, 2147483647]> : tensor<3xi32>
    %7 = graph.constant {graph.outputs = ["i64"]} dense<[-9223372036854775808, 1, 9223372036854775807]> : tensor<3xi64>
    %8 = graph.constant {graph.outputs = ["u8"]} dense<[0, 1, 255]> : tensor<3xui8>
    %9 = graph.constant {graph.outputs = ["u16"]} dense<[0, 1, 65535]> : tensor<3xui16>
    %10 = graph.constant {graph.outputs = ["u32"]} dense<[0, 1, 4294967295]> : tensor<3xui32>
    %11 = graph.constant {graph.outputs = ["u64"]} dense<[0, 1, 18446744073709551615]> : tensor<3xui64>
    %12 = graph.constant {graph.outputs = ["bool"]} dense<[true, false, true]> : tensor<3xi1>
    %13 = graph.constant {graph.outputs = ["special"]} dense<[0x7FC00000, 0x7F800000, 0xFF800000, -0.000000e+00, 1.401300e-45]> : tensor<5xf32>
    %14 = graph.constant {graph.outputs = ["splat"]} dense<5.000000e-01> : tensor<2x2xf32>
    %15 = graph.constant {graph.outputs = ["empty"]} dense<> : tensor<0x2xf32>
    %16 = graph.constant {graph.outputs = ["table"]} dense_resource<we95c42288f28186e> : tensor<1025xui8>
    %17 = graph.gather %16, %arg0 {graph.name = "look up", graph.outputs = ["gather"]} : (tensor<1025xui8>, tensor<3xi64>) -> tensor<3xui8>
    %18 = graph.constant dense<1.000000e+00> : tensor<f32>
    %19 = graph.add %arg1, %18 {graph.outputs = ["v0"]} : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
    return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %17, %19 : tensor<3xf16>, tensor<3xbf16>, tensor<3xf32>, tensor<3xf64>, tensor<3xi8>, tensor<3xi16>, tensor<3xi32>, tensor<3xi64>, tensor<3xui8>, tensor<3xui16>, tensor<3xui32>, tensor<3xui64>, tensor<3xi1>, tensor<5xf32>, tensor<2x2xf32>, tensor<0x2xf32>, tensor<3xui8>, tensor<2xf32>
  }
  func.func @twice(%arg0: tensor<3xi64> {graph.name = "at"}) -> (tensor<3xi64> {graph.name = "y"}) {
    %0 = graph.constant dense<2> : tensor<i64>
    %1 = graph.mul %arg0, %0 {graph.outputs = ["y"]} : (tensor<3xi64>, tensor<i64>) -> tensor<3xi64>
    return %1 : tensor<3xi64>
  }
}

{-#
  dialect_resources: {
    builtin: {
      we95c42288f28186e: "0x01000000000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F505152535455565758595A5B5C5D5E5F606162636465666768696A6B6C6D6E6F707172737475767778797A7B7C7D7E7F808182838485868788898A8B8C8D8E8F909192939495969798999A9B9C9D9E9FA0A1A2A3A4A5A6A7A8A9AAABACADAEAFB0B1B2B3B4B5B6B7B8B9BABBBCBDBEBFC0C1C2C3C4C5C6C7C8C9CACBCCCDCECFD0D1D2D3D4D5D6D7D8D9DADBDCDDDEDFE0E1E2E3E4E5E6E7E8E9EAEBECEDEEEFF0F1F2F3F4F5F6F7F8F9FA000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F505152535455565758595A5B5C5D5E5F606162636465666768696A6B6C6D6E6F707172737475767778797A7B7C7D7E7F808182838485868788898A8B8C8D8E8F909192939495969798999A9B9C9D9E9FA0A1A2A3A4A5A6A7A8A9AAABACADAEAFB0B1B2B3B4B5B6B7B8B9BABBBCBDBEBFC0C1C2C3C4C5C6C7C8C9CACBCCCDCECFD0D1D2D3D4D5D6D7D8D9DADBDCDDDEDFE0E1E2E3E4E5E6E7E8E9EAEBECEDEEEFF0F1F2F3F4F5F6F7F8F9FA000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F505152535455565758595A5B5C5D5E5F606162636465666768696A6B6C6D6E6F707172737475767778797A7B7C7D7E7F808182838485868788898A8B8C8D8E8F909192939495969798999A9B9C9D9E9FA0A1A2A3A4A5A6A7A8A9AAABACADAEAFB0B1B2B3B4B5B6B7B8B9BABBBCBDBEBFC0C1C2C3C4C5C6C7C8C9CACBCCCDCECFD0D1D2D3D4D5D6D7D8D9DADBDCDDDEDFE0E1E2E3E4E5E6E7E8E9EAEBECEDEEEFF0F1F2F3F4F5F6F7F8F9FA000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F505152535455565758595A5B5C5D5E5F606162636465666768696A6B6C6D6E6F707172737475767778797A7B7C7D7E7F808182838485868788898A8B8C8D8E8F909192939495969798999A9B9C9D9E9FA0A1A2A3A4A5A6A7A8A9AAABACADAEAFB0B1B2B3B4B5B6B7B8B9BABBBCBDBEBFC0C1C2C3C4C5C6C7C8C9CACBCCCDCECFD0D1D2D3D4D5D6D7D8D9DADBDCDDDEDFE0E1E2E3E4E5E6E7E8E9EAEBECEDEEEFF0F1F2F3F4F5F6F7F8F9FA000102030405060708090A0B0C0D0E0F1011121314"
    }
  }
#-}
