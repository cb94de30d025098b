// Schemas for operators outside the standard. One that is registered here and listed in the ledger
// gets its op, import and registry entry just as a standard one does.
#include "schema/Declaration.h"
#include "schema/Schemas.h"

namespace nicolo::schema {

constexpr Declaration microsoftOperators[] = {
    {"Attention", "Projects the input to queries, keys and values, and attends to itself.",
     "input:T weights:T bias:T? mask_index:M? past:T? attention_bias:T? past_sequence_length:M?",
     "output:T present:T?",
     "do_rotary:int=0 mask_filter_value:float=-10000 num_heads:int! "
     "past_present_share_buffer:int=0 qkv_hidden_sizes:ints rotary_embedding_dim:int=0 "
     "scale:float=0 unidirectional:int=0",
     "T=float,float16,bfloat16 M=int32"},

    {"BiasGelu", "Gelu of the input plus a bias.", "A:T B:T", "C:T", "",
     "T=float16,float,double,bfloat16"},

    {"DequantizeLinear", "The standard operator, with more types in old opsets.",
     "x:T1 x_scale:T2 x_zero_point:T1?", "y:T2", "axis:int",
     "T1=int8,uint8,int16,uint16,int32,int4,uint4 T2=float16,float"},

    {"DynamicQuantizeLSTM",
     "An LSTM with 8-bit weights, which quantises the operands of its products as it runs.",
     "X:T W:T2 R:T2 B:T? sequence_lens:T1? initial_h:T? initial_c:T? P:T? W_scale:T "
     "W_zero_point:T2 R_scale:T R_zero_point:T2",
     "Y:T? Y_h:T? Y_c:T?",
     "activation_alpha:floats activation_beta:floats activations:strings clip:float "
     "direction:string=forward hidden_size:int input_forget:int=0",
     "T=float T1=int32 T2=uint8,int8"},

    {"DynamicQuantizeMatMul", "Quantises A by its range, and multiplies it by 8-bit weights.",
     "A:T1 B:T2 b_scale:T1 b_zero_point:T2? bias:T1?", "Y:T1", "", "T1=float T2=int8,uint8"},

    {"EmbedLayerNormalization", "Normalises the sum of word, position and segment embeddings.",
     "input_ids:T1 segment_ids:T1? word_embedding:T position_embedding:T segment_embedding:T? "
     "gamma:T beta:T mask:T1? position_ids:T1?",
     "output:T mask_index:T1? embedding_sum:T?", "epsilon:float=1e-12 mask_index_type:int=1",
     "T1=int32 T=float,float16"},

    {"FastGelu", "The tanh approximation of Gelu, after an optional bias.", "X:T bias:T?", "Y:T",
     "", "T=float,double,float16,bfloat16"},

    {"FusedConv", "A convolution, plus Z, and then an activation.", "X:T W:T B:T? Z:T?", "Y:T",
     "activation:string activation_params:floats auto_pad:string=NOTSET dilations:ints "
     "group:int=1 kernel_shape:ints pads:ints strides:ints",
     "T=float16,float,double"},

    {"FusedGemm", "Gemm and then an activation.", "A:T B:T C:T?", "Y:T",
     "activation:string activation_alpha:float activation_beta:float activation_gamma:float "
     "alpha:float=1 beta:float=1 transA:int=0 transB:int=0",
     "T=float16,float,double,uint32,uint64,int32,int64"},

    {"FusedMatMul", "A scaled MatMul of operands that may be transposed.", "A:T B:T", "Y:T",
     "alpha:float=1 transA:int=0 transB:int=0 transBatchA:int=0 transBatchB:int=0",
     "T=float16,float,double,bfloat16"},

    {"GatherBlockQuantized", "Gathers from a table that is quantised in blocks, and dequantises.",
     "data:T1 indices:Tind scales:T2 zero_points:T1?", "output:T2",
     "bits:int=4 block_size:int=128 gather_axis:int=0 quantize_axis:int=1",
     "T1=int4,uint4,uint8,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,float4e2m1 "
     "T2=float,float16,bfloat16 Tind=int32,int64"},

    {"Gelu", "Gelu by the error function.", "X:T", "Y:T", "", "T=float16,float,double,bfloat16"},

    {"GroupQueryAttention",
     "Causal attention with a cache, where several query heads share a key and value head.",
     "query:T key:T? value:T? past_key:T_CACHE? past_value:T_CACHE? seqlens_k:M "
     "total_sequence_length:M cos_cache:T? sin_cache:T? position_ids:int64? attention_bias:T? "
     "head_sink:T? k_scale:float? v_scale:float? q_norm_weight:T? k_norm_weight:T? "
     "query_seqlens:M?",
     "output:T present_key:T_CACHE? present_value:T_CACHE? output_qk:T?",
     "causal:int=1 do_rotary:int=0 k_norm_epsilon:float k_quant_type:string=NONE "
     "kv_cache_bit_width:int kv_num_heads:int! local_window_size:int=-1 num_heads:int! "
     "q_norm_epsilon:float qk_norm_epsilon:float=1e-06 qk_output:int=0 rotary_interleaved:int=0 "
     "scale:float=0 sliding_window_cache:int=0 smooth_softmax:int=-1 softcap:float=0 "
     "v_quant_type:string=NONE",
     "T=float16,bfloat16,float T_CACHE=float,float16,bfloat16 M=int32"},

    {"MatMulIntegerToFloat", "An integer product, scaled to floats.",
     "A:T1 B:T2 a_scale:T3 b_scale:T3 a_zero_point:T1? b_zero_point:T2? bias:T3?", "Y:T3", "",
     "T1=int8,uint8 T2=int8,uint8 T3=float,float16"},

    {"MatMulNBits", "Multiplies by a matrix that is quantised in blocks and packed into bytes.",
     "A:T1 B:T2 scales:T1 zero_points:T3? g_idx:T4? bias:T1?", "Y:T1",
     "K:int! N:int! accuracy_level:int=0 bits:int=4 block_size:int! weight_prepacked:int=0",
     "T1=float,float16,bfloat16 T2=uint8 T3=uint8,float16,float,bfloat16 T4=int32"},

    {"MultiHeadAttention", "Attention over queries, keys and values that are already projected.",
     "query:T key:T? value:T? bias:T? key_padding_mask:M? attention_bias:T? past_key:T? "
     "past_value:T? past_sequence_length:M? cache_indirection:M?",
     "output:T present_key:T? present_value:T? qk:QK?",
     "mask_filter_value:float=-10000 num_heads:int! scale:float=0 unidirectional:int=0",
     "T=float,float16,bfloat16 QK=float,float16,bfloat16 M=int32"},

    {"QAttention", "Attention with an 8-bit projection.",
     "input:T1 weight:T2 bias:T3 input_scale:T3 weight_scale:T3 mask_index:T4? "
     "input_zero_point:T1? weight_zero_point:T2? past:T3?",
     "output:T3 present:T3?",
     "do_rotary:int=0 mask_filter_value:float=-10000 num_heads:int! "
     "past_present_share_buffer:int=0 scale:float=0 unidirectional:int=0",
     "T1=int8,uint8 T2=int8,uint8 T3=float,float16 T4=int32"},

    {"QGemm", "Gemm on 8-bit operands.",
     "A:TA a_scale:T a_zero_point:TA B:TB b_scale:T b_zero_point:TB C:TC? y_scale:T? "
     "y_zero_point:TYZ?",
     "Y:TY", "alpha:float=1 transA:int=0 transB:int=0",
     "T=float TA=uint8,int8 TB=uint8,int8 TC=int32 TYZ=uint8,int8 TY=float,uint8,int8"},

    {"QLinearAdd", "Add on quantised tensors.",
     "A:T A_scale:float A_zero_point:T? B:T B_scale:float B_zero_point:T? C_scale:float "
     "C_zero_point:T?",
     "C:T", "", "T=uint8,int8"},

    {"QLinearAveragePool", "AveragePool on quantised tensors.",
     "X:T x_scale:float x_zero_point:T? y_scale:float y_zero_point:T?", "Y:T",
     "auto_pad:string=NOTSET ceil_mode:int=0 channels_last:int=0 count_include_pad:int=0 "
     "kernel_shape:ints! pads:ints strides:ints",
     "T=uint8,int8"},

    {"QLinearConcat", "Concat on quantised tensors.", "Y_scale:TF Y_zero_point:T8 inputs:TV*",
     "Y:T8", "axis:int!", "T8=uint8,int8 TF=float TV=uint8,int8,float"},

    {"QLinearConv", "Conv on quantised tensors.",
     "x:T1 x_scale:float x_zero_point:T1 w:T2 w_scale:float w_zero_point:T2 y_scale:float "
     "y_zero_point:T3 B:T4?",
     "y:T3",
     "auto_pad:string=NOTSET channels_last:int=0 dilations:ints group:int=1 kernel_shape:ints "
     "pads:ints strides:ints",
     "T1=int8,uint8 T2=int8,uint8 T3=int8,uint8 T4=int32"},

    {"QLinearGlobalAveragePool", "GlobalAveragePool on quantised tensors.",
     "X:T x_scale:float x_zero_point:T y_scale:float y_zero_point:T", "Y:T", "channels_last:int=0",
     "T=uint8,int8"},

    {"QLinearLeakyRelu", "LeakyRelu on quantised tensors.",
     "X:T X_scale:float X_zero_point:T? Y_scale:float Y_zero_point:T?", "Y:T", "alpha:float=0.01",
     "T=uint8,int8"},

    {"QLinearMul", "Mul on quantised tensors.",
     "A:T A_scale:float A_zero_point:T? B:T B_scale:float B_zero_point:T? C_scale:float "
     "C_zero_point:T?",
     "C:T", "", "T=uint8,int8"},

    {"QLinearReduceMean", "ReduceMean on quantised tensors.",
     "data:T data_scale:float data_zero_point:T? reduced_scale:float reduced_zero_point:T?",
     "reduced:T", "axes:ints! keepdims:int!", "T=uint8,int8"},

    {"QLinearSigmoid", "Sigmoid on quantised tensors.",
     "X:T X_scale:float X_zero_point:T? Y_scale:float Y_zero_point:T?", "Y:T", "", "T=uint8,int8"},

    {"QLinearSoftmax", "Softmax on quantised tensors.",
     "X:T X_scale:float x_zero_point:T? y_scale:float y_zero_point:T", "Y:T",
     "axis:int=-1 opset:int!", "T=uint8,int8"},

    {"QLinearWhere", "Where on quantised tensors.",
     "condition:B X:T x_scale:TF x_zero_point:T Y:T y_scale:TF y_zero_point:T z_scale:TF "
     "z_zero_point:T",
     "Z:T", "", "B=bool TF=float T=uint8,int8"},

    {"QuantizeLinear", "The standard operator, with more types in old opsets.",
     "x:T1 y_scale:T1 y_zero_point:T2?", "y:T2", "axis:int",
     "T1=float16,float T2=int8,uint8,int16,uint16,int4,uint4"},

    {"QuickGelu", "x * sigmoid(alpha * x).", "X:T", "Y:T", "alpha:float=1.702",
     "T=float16,float,double,bfloat16"},

    {"RotaryEmbedding", "Rotates pairs of features by angles that depend on the position.",
     "input:T position_ids:M cos_cache:T sin_cache:T", "output:T",
     "interleaved:int=0 is_packed_batching:int=0 num_heads:int=0 rotary_embedding_dim:int=0 "
     "scale:float=1",
     "T=float,float16,bfloat16 M=int64"},

    {"SkipLayerNormalization", "Layer normalisation of the input plus a residual and a bias.",
     "input:T skip:T gamma:T beta:T? bias:T?",
     "output:T mean:U? inv_std_var:U? input_skip_bias_sum:T?", "epsilon:float=1e-12",
     "T=float,float16,bfloat16 U=float"},

    {"SkipSimplifiedLayerNormalization",
     "Root-mean-square normalisation of the input plus a residual and a bias.",
     "input:T skip:T gamma:T bias:T?", "output:T mean:U? inv_std_var:U? input_skip_bias_sum:T?",
     "epsilon:float=1e-12", "T=float,float16,bfloat16 U=float"},

    {"Tokenizer", "Splits strings into tokens by regular expressions.", "X:T", "Y:T",
     "mark:int! mincharnum:int! pad_value:string! separators:strings tokenexp:string", "T=string"},
};

constexpr Declaration simplifiedLayerNormalization = {
    "SimplifiedLayerNormalization",
    "Divides by the root mean square, and scales.",
    "X:T scale:V",
    "Y:V inv_std_var:U?",
    "axis:int=-1 epsilon:float=1e-05 stash_type:int=1",
    "T=float16,float,double,bfloat16 U=float,double V=float16,float,double,bfloat16"};

void registerExtraSchemas() {
  // ONNX Runtime's optimiser writes these two into the default domain, in models of any opset.
  proto::OpSchema layerNormalization = *proto::OpSchemaRegistry::Schema("LayerNormalization", 17);
  layerNormalization.SinceVersion(1);
  proto::RegisterSchema(std::move(layerNormalization));
  declare("", simplifiedLayerNormalization);

  constexpr const char *microsoft = "com.microsoft";
  proto::OpSchemaRegistry::DomainToVersionRange::Instance().AddDomainToVersion(microsoft, 1, 1);
  for (const Declaration &declaration : microsoftOperators)
    declare(microsoft, declaration);
}

} // namespace nicolo::schema
