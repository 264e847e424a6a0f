// Types before and after a change, on which tests/project/test_record_checks.py tries the check of the C# surface.
// Those named Adds... have only gained something, and each of those named Breaks... fails some released program.
#pragma warning disable IDE0161 // One file shows both sides.

namespace Headrace.Tests.Before
{
    public class AddsAMember { public void F() { } }
    public class AddsAnOverload { public void F(int a = 1) { } }
    public class AddsAnOverloadThatTakesOverTheDefaults { public void F(int a, int b = 1) { } }
    public class AddsADefault { public void F(int a) { } }
    public class AddsASetter { public int P { get; } }
    public class AddsABase : Exception;
    public record AddsAPropertyToARecord(int A);
    public interface AddsAMethodWithABody { void F(); }
    public enum AddsAValue { A }
    public class AddsTypeArguments { public void F<T>() where T : unmanaged, IComparable<T> { } }

    public class BreaksByGoing;
    public class BreaksByAnOptionalParameter { public void F(int a) { } }
    public class BreaksByAnAmbiguousOverload { public void F(int a = 1) { } }
    public class BreaksByADefault { public void F(string a = "x, y") { } }
    public class BreaksByLosingADefault { public void F(int a = 1) { } }
    public class BreaksByRenaming { public void F(int a) { } }
    public class BreaksByReordering { public void F(int a, int b) { } }
    public class BreaksByAParametersType { public void F(List<int> a) { } }
    public class BreaksByLosingParams { public void F(params int[] a) { } }
    public class BreaksByReturning { public void F() { } }
    public class BreaksByAConstraint { public void F<T>() { } }
    public class BreaksByBecomingStatic { public void F() { } }
    public class BreaksByHiding { public void F() { } }
    public class BreaksByInit { public int P { get; set; } }
    public class BreaksByRequiring { public int P { get; set; } }
    public class BreaksBySealing;
    public class BreaksByLosingABase : IOException;
    public class BreaksByLosingAnInterface : IDisposable { public void Dispose() { } }
    public record BreaksByAPositionalProperty(int A);
    public interface BreaksByAnAbstractMethod { void F(); }
    public enum BreaksByRenumbering { A }
    public struct BreaksByBecomingAClass;
}

namespace Headrace.Tests.After
{
    public class AddsAMember { public void F() { } public void G() { } }
    public class AddsAnOverload { public void F(int a = 1) { } public void F(string a) { } }
    public class AddsAnOverloadThatTakesOverTheDefaults
    {
        public void F(int a, int b) { }
        public void F(int a, int b = 1, int c = 2) { }
    }
    public class AddsADefault { public void F(int a = 1) { } }
    public class AddsASetter { public int P { get; set; } }
    public class AddsABase : IOException;
    public record AddsAPropertyToARecord(int A) { public int B { get; init; } }
    public interface AddsAMethodWithABody { void F(); void G() { } }
    public enum AddsAValue { A, B }
    public class AddsTypeArguments { public void F<T>() where T : unmanaged { } }

    public class BreaksByAnOptionalParameter { public void F(int a, int b = 1) { } }
    public class BreaksByAnAmbiguousOverload { public void F(int a = 1) { } public void F(int a = 1, int b = 2) { } }
    public class BreaksByADefault { public void F(string a = "x, z") { } }
    public class BreaksByLosingADefault { public void F(int a) { } }
    public class BreaksByRenaming { public void F(int b) { } }
    public class BreaksByReordering { public void F(int b, int a) { } }
    public class BreaksByAParametersType { public void F(List<long> a) { } }
    public class BreaksByLosingParams { public void F(int[] a) { } }
    public class BreaksByReturning { public int F() => 0; }
    public class BreaksByAConstraint { public void F<T>() where T : class { } }
    public class BreaksByBecomingStatic { public static void F() { } }
    public class BreaksByHiding { internal void F() { } }
    public class BreaksByInit { public int P { get; init; } }
    public class BreaksByRequiring { public required int P { get; set; } }
    public sealed class BreaksBySealing;
    public class BreaksByLosingABase : Exception;
    public class BreaksByLosingAnInterface { public void Dispose() { } }
    public record BreaksByAPositionalProperty(int A, int B = 0);
    public interface BreaksByAnAbstractMethod { void F(); void G(); }
    public enum BreaksByRenumbering { B, A }
    public class BreaksByBecomingAClass;
}
