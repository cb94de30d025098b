# Binds every operator to its plain definition in src/ops.

- op: Abs
  kernels: [{kernel_name: abs}]

- op: Acos
  kernels: [{kernel_name: acos}]

- op: Acosh
  kernels: [{kernel_name: acosh}]

- op: Add
  kernels: [{kernel_name: add}]

- op: AffineGrid
  kernels: [{kernel_name: affineGrid}]

- op: And
  kernels: [{kernel_name: and_}]

- op: ArgMax
  kernels: [{kernel_name: argMax}]

- op: ArgMin
  kernels: [{kernel_name: argMin}]

- op: Asin
  kernels: [{kernel_name: asin}]

- op: Asinh
  kernels: [{kernel_name: asinh}]

- op: Atan
  kernels: [{kernel_name: atan}]

- op: Atanh
  kernels: [{kernel_name: atanh}]

- op: Attention
  kernels: [{kernel_name: attention}]

- op: AveragePool
  kernels: [{kernel_name: averagePool}]

- op: BatchNormalization
  kernels: [{kernel_name: batchNormalization}]

- op: Bernoulli
  kernels: [{kernel_name: bernoulli}]

- op: BitCast
  kernels: [{kernel_name: bitCast}]

- op: BitShift
  kernels: [{kernel_name: bitShift}]

- op: BitwiseAnd
  kernels: [{kernel_name: bitwiseAnd}]

- op: BitwiseNot
  kernels: [{kernel_name: bitwiseNot}]

- op: BitwiseOr
  kernels: [{kernel_name: bitwiseOr}]

- op: BitwiseXor
  kernels: [{kernel_name: bitwiseXor}]

- op: BlackmanWindow
  kernels: [{kernel_name: function_body}]

- op: Cast
  kernels: [{kernel_name: cast}]

- op: CastLike
  kernels: [{kernel_name: castLike}]

- op: CausalConvWithState
  kernels: [{kernel_name: causalConvWithState}]

- op: Ceil
  kernels: [{kernel_name: ceil}]

- op: Celu
  kernels: [{kernel_name: celu}]

- op: CenterCropPad
  kernels: [{kernel_name: centerCropPad}]

- op: Clip
  kernels: [{kernel_name: clip}]

- op: Col2Im
  # The schema allows strings too, but overlapping blocks are summed.
  types: [bfloat16, bool, complex128, complex64, double, float, float16, int16, int32, int64, int8,
          uint16, uint32, uint64, uint8]
  kernels: [{kernel_name: col2Im}]

- op: Compress
  kernels: [{kernel_name: compress}]

- op: Concat
  kernels: [{kernel_name: concat}]

- op: ConcatFromSequence
  kernels: [{kernel_name: concatFromSequence}]

- op: ConstantOfShape
  kernels: [{kernel_name: constantOfShape}]

- op: Conv
  kernels: [{kernel_name: conv}]

- op: ConvInteger
  kernels: [{kernel_name: convInteger}]

- op: ConvTranspose
  kernels: [{kernel_name: convTranspose}]

- op: Cos
  kernels: [{kernel_name: cos}]

- op: Cosh
  kernels: [{kernel_name: cosh}]

- op: CumProd
  kernels: [{kernel_name: cumProd}]

- op: CumSum
  kernels: [{kernel_name: cumSum}]

- op: DFT
  kernels: [{kernel_name: dft}]

- op: DeformConv
  kernels: [{kernel_name: deformConv}]

- op: DepthToSpace
  kernels: [{kernel_name: depthToSpace}]

- op: DequantizeLinear
  kernels: [{kernel_name: dequantizeLinear}]

- op: DequantizePacked
  kernels: [{kernel_name: dequantizePacked}]

- op: Det
  kernels: [{kernel_name: det}]

- op: Div
  kernels: [{kernel_name: div}]

- op: Dropout
  kernels: [{kernel_name: dropout}]

- op: DynamicQuantizeLinear
  kernels: [{kernel_name: dynamicQuantizeLinear}]

- op: Einsum
  kernels: [{kernel_name: einsum}]

- op: Elu
  kernels: [{kernel_name: elu}]

- op: Equal
  types: [string]
  kernels: [{kernel_name: equalStrings}]

- op: Equal
  kernels: [{kernel_name: equal}]

- op: Erf
  kernels: [{kernel_name: erf}]

- op: Exp
  kernels: [{kernel_name: exp}]

- op: Expand
  kernels: [{kernel_name: expand}]

- op: Expm1
  kernels: [{kernel_name: expm1}]

- op: EyeLike
  kernels: [{kernel_name: eyeLike}]

- op: Flatten
  kernels: [{kernel_name: flatten}]

- op: Floor
  kernels: [{kernel_name: floor}]

- op: GRU
  kernels: [{kernel_name: gru}]

- op: Gather
  kernels: [{kernel_name: gather}]

- op: GatherElements
  kernels: [{kernel_name: gatherElements}]

- op: GatherND
  kernels: [{kernel_name: gatherND}]

- op: GeGLU
  kernels: [{kernel_name: geGLU}]

- op: Gelu
  kernels: [{kernel_name: gelu}]

- op: Gemm
  kernels: [{kernel_name: gemm}]

- op: GlobalAveragePool
  kernels: [{kernel_name: globalAveragePool}]

- op: GlobalLpPool
  kernels: [{kernel_name: globalLpPool}]

- op: GlobalMaxPool
  kernels: [{kernel_name: globalMaxPool}]

- op: Greater
  kernels: [{kernel_name: greater}]

- op: GreaterOrEqual
  kernels: [{kernel_name: greaterOrEqual}]

- op: GridSample
  kernels: [{kernel_name: gridSample}]

- op: GroupNormalization
  kernels: [{kernel_name: groupNormalization}]

- op: GroupedMatMul
  kernels: [{kernel_name: groupedMatMul}]

- op: HammingWindow
  kernels: [{kernel_name: function_body}]

- op: HannWindow
  kernels: [{kernel_name: function_body}]

- op: HardSigmoid
  kernels: [{kernel_name: hardSigmoid}]

- op: HardSwish
  kernels: [{kernel_name: hardSwish}]

- op: Hardmax
  kernels: [{kernel_name: hardmax}]

- op: Identity
  kernels: [{kernel_name: identity}]

- op: If
  kernels: [{kernel_name: if_}]

- op: ImageDecoder
  kernels: [{kernel_name: imageDecoder}]

- op: InstanceNormalization
  kernels: [{kernel_name: instanceNormalization}]

- op: IsInf
  kernels: [{kernel_name: isInf}]

- op: IsNaN
  kernels: [{kernel_name: isNaN}]

- op: LRN
  kernels: [{kernel_name: lrn}]

- op: LSTM
  kernels: [{kernel_name: lstm}]

- op: LayerNormalization
  kernels: [{kernel_name: layerNormalization}]

- op: LeakyRelu
  kernels: [{kernel_name: leakyRelu}]

- op: Less
  kernels: [{kernel_name: less}]

- op: LessOrEqual
  kernels: [{kernel_name: lessOrEqual}]

- op: LinearAttention
  kernels: [{kernel_name: linearAttention}]

- op: Log
  kernels: [{kernel_name: log}]

- op: Log1p
  kernels: [{kernel_name: log1p}]

- op: LogCumSumExp
  kernels: [{kernel_name: logCumSumExp}]

- op: LogSoftmax
  kernels: [{kernel_name: logSoftmax}]

- op: Loop
  kernels: [{kernel_name: loop}]

- op: LpNormalization
  kernels: [{kernel_name: lpNormalization}]

- op: LpPool
  kernels: [{kernel_name: lpPool}]

- op: MatMul
  kernels: [{kernel_name: matMul}]

- op: MatMulInteger
  kernels: [{kernel_name: matMulInteger}]

- op: Max
  kernels: [{kernel_name: max}]

- op: MaxPool
  kernels: [{kernel_name: maxPool}]

- op: MaxRoiPool
  kernels: [{kernel_name: maxRoiPool}]

- op: MaxUnpool
  kernels: [{kernel_name: maxUnpool}]

- op: Mean
  kernels: [{kernel_name: mean}]

- op: MeanVarianceNormalization
  kernels: [{kernel_name: meanVarianceNormalization}]

- op: MelWeightMatrix
  kernels: [{kernel_name: melWeightMatrix}]

- op: Min
  kernels: [{kernel_name: min}]

- op: Mish
  kernels: [{kernel_name: mish}]

- op: Mod
  kernels: [{kernel_name: mod}]

- op: Mul
  kernels: [{kernel_name: mul}]

- op: Multinomial
  kernels: [{kernel_name: multinomial}]

- op: Neg
  kernels: [{kernel_name: neg}]

- op: NegativeLogLikelihoodLoss
  kernels: [{kernel_name: function_body}]

- op: NonMaxSuppression
  kernels: [{kernel_name: nonMaxSuppression}]

- op: NonZero
  kernels: [{kernel_name: nonZero}]

- op: Not
  kernels: [{kernel_name: not_}]

- op: OneHot
  kernels: [{kernel_name: oneHot}]

- op: Optional
  kernels: [{kernel_name: optional}]

- op: OptionalGetElement
  kernels: [{kernel_name: optionalGetElement}]

- op: OptionalHasElement
  kernels: [{kernel_name: optionalHasElement}]

- op: Or
  kernels: [{kernel_name: or_}]

- op: PRelu
  kernels: [{kernel_name: pRelu}]

- op: Pack
  kernels: [{kernel_name: pack}]

- op: Pad
  kernels: [{kernel_name: pad}]

- op: Pow
  kernels: [{kernel_name: pow}]

- op: QLinearConv
  kernels: [{kernel_name: qLinearConv}]

- op: QLinearMatMul
  kernels: [{kernel_name: qLinearMatMul}]

- op: QuantizeLinear
  kernels: [{kernel_name: quantizeLinear}]

- op: RMSNormalization
  kernels: [{kernel_name: rmsNormalization}]

- op: RNN
  kernels: [{kernel_name: rnn}]

- op: RandomNormal
  kernels: [{kernel_name: randomNormal}]

- op: RandomNormalLike
  kernels: [{kernel_name: randomNormalLike}]

- op: RandomUniform
  kernels: [{kernel_name: randomUniform}]

- op: RandomUniformLike
  kernels: [{kernel_name: randomUniformLike}]

- op: Range
  kernels: [{kernel_name: range}]

- op: Reciprocal
  kernels: [{kernel_name: reciprocal}]

- op: ReduceL1
  kernels: [{kernel_name: reduceL1}]

- op: ReduceL2
  kernels: [{kernel_name: reduceL2}]

- op: ReduceLogSum
  kernels: [{kernel_name: reduceLogSum}]

- op: ReduceLogSumExp
  kernels: [{kernel_name: reduceLogSumExp}]

- op: ReduceMax
  kernels: [{kernel_name: reduceMax}]

- op: ReduceMean
  kernels: [{kernel_name: reduceMean}]

- op: ReduceMin
  kernels: [{kernel_name: reduceMin}]

- op: ReduceProd
  kernels: [{kernel_name: reduceProd}]

- op: ReduceSum
  kernels: [{kernel_name: reduceSum}]

- op: ReduceSumSquare
  kernels: [{kernel_name: reduceSumSquare}]

- op: RegexFullMatch
  kernels: [{kernel_name: regexFullMatch}]

- op: Relu
  kernels: [{kernel_name: relu}]

- op: Reshape
  kernels: [{kernel_name: reshape}]

- op: Resize
  kernels: [{kernel_name: resize}]

- op: ReverseSequence
  kernels: [{kernel_name: reverseSequence}]

- op: RoiAlign
  kernels: [{kernel_name: roiAlign}]

- op: RotaryEmbedding
  kernels: [{kernel_name: rotaryEmbedding}]

- op: Round
  kernels: [{kernel_name: round}]

- op: STFT
  kernels: [{kernel_name: stft}]

- op: Scan
  kernels: [{kernel_name: scan}]

- op: ScatterElements
  kernels: [{kernel_name: scatterElements}]

- op: ScatterND
  kernels: [{kernel_name: scatterND}]

- op: Selu
  kernels: [{kernel_name: selu}]

- op: SequenceAt
  kernels: [{kernel_name: sequenceAt}]

- op: SequenceConstruct
  kernels: [{kernel_name: sequenceConstruct}]

- op: SequenceEmpty
  kernels: [{kernel_name: sequenceEmpty}]

- op: SequenceErase
  kernels: [{kernel_name: sequenceErase}]

- op: SequenceInsert
  kernels: [{kernel_name: sequenceInsert}]

- op: SequenceLength
  kernels: [{kernel_name: sequenceLength}]

- op: SequenceMap
  kernels: [{kernel_name: sequenceMap}]

- op: Shape
  kernels: [{kernel_name: shape}]

- op: Shrink
  kernels: [{kernel_name: shrink}]

- op: Sigmoid
  kernels: [{kernel_name: sigmoid}]

- op: Sign
  kernels: [{kernel_name: sign}]

- op: SimplifiedLayerNormalization
  kernels: [{kernel_name: simplifiedLayerNormalization}]

- op: Sin
  kernels: [{kernel_name: sin}]

- op: Sinh
  kernels: [{kernel_name: sinh}]

- op: Size
  kernels: [{kernel_name: size}]

- op: Slice
  kernels: [{kernel_name: slice}]

- op: Softmax
  kernels: [{kernel_name: softmax}]

- op: SoftmaxCrossEntropyLoss
  kernels: [{kernel_name: function_body}]

- op: Softplus
  kernels: [{kernel_name: softplus}]

- op: Softsign
  kernels: [{kernel_name: softsign}]

- op: SpaceToDepth
  kernels: [{kernel_name: spaceToDepth}]

- op: Split
  kernels: [{kernel_name: split}]

- op: SplitToSequence
  kernels: [{kernel_name: splitToSequence}]

- op: Sqrt
  kernels: [{kernel_name: sqrt}]

- op: Squeeze
  kernels: [{kernel_name: squeeze}]

- op: StringConcat
  kernels: [{kernel_name: stringConcat}]

- op: StringNormalizer
  kernels: [{kernel_name: stringNormalizer}]

- op: StringSplit
  kernels: [{kernel_name: stringSplit}]

- op: Sub
  kernels: [{kernel_name: sub}]

- op: Sum
  kernels: [{kernel_name: sum}]

- op: SwiGLU
  kernels: [{kernel_name: function_body}]

- op: Swish
  kernels: [{kernel_name: swish}]

- op: Tan
  kernels: [{kernel_name: tan}]

- op: Tanh
  kernels: [{kernel_name: tanh}]

- op: TensorScatter
  kernels: [{kernel_name: tensorScatter}]

- op: TfIdfVectorizer
  kernels: [{kernel_name: tfIdfVectorizer}]

- op: ThresholdedRelu
  kernels: [{kernel_name: thresholdedRelu}]

- op: Tile
  kernels: [{kernel_name: tile}]

- op: TopK
  kernels: [{kernel_name: topK}]

- op: Transpose
  kernels: [{kernel_name: transpose}]

- op: Trilu
  kernels: [{kernel_name: trilu}]

- op: Unique
  kernels: [{kernel_name: unique}]

- op: Unpack
  kernels: [{kernel_name: unpack}]

- op: Unsqueeze
  kernels: [{kernel_name: unsqueeze}]

- op: Where
  kernels: [{kernel_name: where}]

- op: Xor
  kernels: [{kernel_name: xor_}]

- op: ai.onnx.ml::ArrayFeatureExtractor
  kernels: [{kernel_name: arrayFeatureExtractor}]

- op: ai.onnx.ml::Binarizer
  kernels: [{kernel_name: binarizer}]

- op: ai.onnx.ml::CastMap
  kernels: [{kernel_name: castMap}]

- op: ai.onnx.ml::CategoryMapper
  kernels: [{kernel_name: categoryMapper}]

- op: ai.onnx.ml::DictVectorizer
  kernels: [{kernel_name: dictVectorizer}]

- op: ai.onnx.ml::FeatureVectorizer
  kernels: [{kernel_name: featureVectorizer}]

- op: ai.onnx.ml::Imputer
  kernels: [{kernel_name: imputer}]

- op: ai.onnx.ml::LabelEncoder
  kernels: [{kernel_name: labelEncoder}]

- op: ai.onnx.ml::LinearClassifier
  kernels: [{kernel_name: linearClassifier}]

- op: ai.onnx.ml::LinearRegressor
  kernels: [{kernel_name: linearRegressor}]

- op: ai.onnx.ml::Normalizer
  kernels: [{kernel_name: normalizer}]

- op: ai.onnx.ml::OneHotEncoder
  kernels: [{kernel_name: oneHotEncoder}]

- op: ai.onnx.ml::SVMClassifier
  kernels: [{kernel_name: svmClassifier}]

- op: ai.onnx.ml::SVMRegressor
  kernels: [{kernel_name: svmRegressor}]

- op: ai.onnx.ml::Scaler
  kernels: [{kernel_name: scaler}]

- op: ai.onnx.ml::TreeEnsemble
  kernels: [{kernel_name: treeEnsemble}]

- op: ai.onnx.ml::TreeEnsembleClassifier
  kernels: [{kernel_name: treeEnsembleClassifier}]

- op: ai.onnx.ml::TreeEnsembleRegressor
  kernels: [{kernel_name: treeEnsembleRegressor}]

- op: ai.onnx.ml::ZipMap
  kernels: [{kernel_name: zipMap}]

- op: ai.onnx.preview::FlexAttention
  kernels: [{kernel_name: flexAttention}]

- op: ai.onnx.preview.training::Adagrad
  kernels: [{kernel_name: adagrad}]

- op: ai.onnx.preview.training::Adam
  kernels: [{kernel_name: adam}]

- op: ai.onnx.preview.training::Momentum
  kernels: [{kernel_name: momentum}]

- op: com.microsoft::Attention
  kernels: [{kernel_name: microsoftAttention}]

- op: com.microsoft::BiasGelu
  kernels: [{kernel_name: biasGelu}]

- op: com.microsoft::DequantizeLinear
  kernels: [{kernel_name: microsoftDequantizeLinear}]

- op: com.microsoft::DynamicQuantizeLSTM
  kernels: [{kernel_name: dynamicQuantizeLstm}]

- op: com.microsoft::DynamicQuantizeMatMul
  kernels: [{kernel_name: dynamicQuantizeMatMul}]

- op: com.microsoft::EmbedLayerNormalization
  kernels: [{kernel_name: embedLayerNormalization}]

- op: com.microsoft::FastGelu
  kernels: [{kernel_name: fastGelu}]

- op: com.microsoft::FusedConv
  kernels: [{kernel_name: fusedConv}]

- op: com.microsoft::FusedGemm
  kernels: [{kernel_name: fusedGemm}]

- op: com.microsoft::FusedMatMul
  kernels: [{kernel_name: fusedMatMul}]

- op: com.microsoft::GatherBlockQuantized
  kernels: [{kernel_name: gatherBlockQuantized}]

- op: com.microsoft::Gelu
  kernels: [{kernel_name: microsoftGelu}]

- op: com.microsoft::GroupQueryAttention
  kernels: [{kernel_name: groupQueryAttention}]

- op: com.microsoft::MatMulIntegerToFloat
  kernels: [{kernel_name: matMulIntegerToFloat}]

- op: com.microsoft::MatMulNBits
  kernels: [{kernel_name: matMulNBits}]

- op: com.microsoft::MultiHeadAttention
  kernels: [{kernel_name: multiHeadAttention}]

- op: com.microsoft::QAttention
  kernels: [{kernel_name: qAttention}]

- op: com.microsoft::QGemm
  kernels: [{kernel_name: qGemm}]

- op: com.microsoft::QLinearAdd
  kernels: [{kernel_name: qLinearAdd}]

- op: com.microsoft::QLinearAveragePool
  kernels: [{kernel_name: qLinearAveragePool}]

- op: com.microsoft::QLinearConcat
  kernels: [{kernel_name: qLinearConcat}]

- op: com.microsoft::QLinearConv
  kernels: [{kernel_name: microsoftQLinearConv}]

- op: com.microsoft::QLinearGlobalAveragePool
  kernels: [{kernel_name: qLinearGlobalAveragePool}]

- op: com.microsoft::QLinearLeakyRelu
  kernels: [{kernel_name: qLinearLeakyRelu}]

- op: com.microsoft::QLinearMul
  kernels: [{kernel_name: qLinearMul}]

- op: com.microsoft::QLinearReduceMean
  kernels: [{kernel_name: qLinearReduceMean}]

- op: com.microsoft::QLinearSigmoid
  kernels: [{kernel_name: qLinearSigmoid}]

- op: com.microsoft::QLinearSoftmax
  kernels: [{kernel_name: qLinearSoftmax}]

- op: com.microsoft::QLinearWhere
  kernels: [{kernel_name: qLinearWhere}]

- op: com.microsoft::QuantizeLinear
  kernels: [{kernel_name: microsoftQuantizeLinear}]

- op: com.microsoft::QuickGelu
  kernels: [{kernel_name: quickGelu}]

- op: com.microsoft::RotaryEmbedding
  kernels: [{kernel_name: microsoftRotaryEmbedding}]

- op: com.microsoft::SkipLayerNormalization
  kernels: [{kernel_name: skipLayerNormalization}]

- op: com.microsoft::SkipSimplifiedLayerNormalization
  kernels: [{kernel_name: skipSimplifiedLayerNormalization}]

- op: com.microsoft::Tokenizer
  kernels: [{kernel_name: tokenizer}]
