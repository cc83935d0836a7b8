// binary-trees on .NET: Trees DEPTH CAP_MIB
using System;
using System.Runtime.CompilerServices;

int maxDepth = int.Parse(args[0]);
long sum = Tree.BuildAndCount(maxDepth + 1);
Tree longLived = Tree.Build(maxDepth);
for (int depth = 4; depth <= maxDepth; depth += 4)
    for (int n = 1 << (maxDepth - depth + 4); n > 0; n--) sum += Tree.BuildAndCount(depth);
Console.WriteLine(sum + longLived.Count());
Console.WriteLine($"measurement: {args[1]} heap cap (MiB)");

sealed class Tree
{
    Tree left, right;

    // A leaf stores nothing, and so executes no write barrier.
    public static Tree Build(int depth)
    {
        if (depth == 0) return new Tree();
        Tree left = Build(depth - 1), right = Build(depth - 1);
        return new Tree { left = left, right = right };
    }

    public long Count() => left == null ? 1 : 1 + left.Count() + right.Count();

    // Not inlined, so that no temporary of the caller keeps the tree alive.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long BuildAndCount(int depth) => Build(depth).Count();
}
