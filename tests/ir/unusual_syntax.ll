; Syntax that a reader of IR text can get wrong.
target triple = "amdgcn-amd-amdhsa"

%0 = type { i32, i64 }
%pair = type { %0, ptr }
%"odd, (type" = type { i8 }

@text = addrspace(1) constant [24 x i8] c"%1 label %2 ; define {\0A}"
@targets = addrspace(1) constant [1 x ptr] [ptr blockaddress(@indirect, %2)]
@0 = private addrspace(1) global i32 0

declare i32 @personality(...)
declare void @takes(ptr addrspace(5) byval(%pair), %0, ptr)
declare i32 @variadic(i32, ...)

define %pair @clashes(i32 %0, ptr %pair, %0 %1) {
  %3 = alloca %0, addrspace(5)
  %4 = alloca %pair, i32 %0, addrspace(5)
  %"odd, (type" = alloca [2 x %"odd, (type"], addrspace(5)
  %5 = getelementptr inbounds %pair, ptr %pair, i32 %0, i32 0
  %6 = load volatile %0, ptr %5
  store %0 %1, ptr addrspace(5) %"odd, (type"
  store atomic i32 %0, ptr %pair syncscope("agent") release, align 4
  %7 = add nsw i32 1, %0
  %8 = zext i32 %0 to i64
  call void @takes(ptr addrspace(5) byval(%pair) %4, %0 %6, ptr noundef %pair)
  %9 = call i32 (i32, ...) @variadic(i32 %0, ptr addrspacecast (ptr addrspace(1) @0 to ptr))
  %10 = insertvalue %pair poison, %0 %1, 0
  %11 = insertvalue { %0, %pair } poison, %pair %10, 1
  %12 = call %pair %pair(i32 %7)
  ret %pair %10
}

define i32 @"quoted @name$\22"(i32 %"a b", i32 %_.1, i32 %0) personality ptr @personality {
  switch i32 %"a b", label %2 [
    i32 0, label %"label %x"
    i32 1, label %"label %x"
  ]
2:
  %3 = invoke i32 (i32, ...) @variadic(i32 %_.1) [ "bundle"(i32 %0) ]
          to label %"label %x" unwind label %pad
pad:
  %4 = landingpad { ptr, i32 }
          cleanup
          catch ptr null
  resume { ptr, i32 } %4
"label %x":
  %5 = phi i32 [ %0, %1 ], [ %0, %1 ], [ %3, %2 ]
  %6 = call i32 asm "; %5 (", "=v,v"(i32 %5)
  ret i32 %6
}

define void @indirect(ptr %0) {
  indirectbr ptr %0, [label %2]
2:
  ret void
}

define void @described(i32 %0) !dbg !3 {
  br label %2
2:
  %3 = alloca i32, addrspace(5), !dbg !6
    #dbg_declare(ptr addrspace(5) %3, !5, !DIExpression(), !6)
    #dbg_value(!DIArgList(i32 %0, i32 %0), !7, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !6)
  ret void, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "%0.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "described", scope: !1, file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{null})
!5 = !DILocalVariable(name: "x", scope: !3)
!6 = !DILocation(line: 1, scope: !3)
!7 = !DILocalVariable(name: "y", scope: !3)
