/** binary-trees on the JVM: Trees DEPTH CAP_MIB */
final class Trees {
    private static final class Tree {
        final Tree left, right;

        Tree(Tree left, Tree right) {
            this.left = left;
            this.right = right;
        }

        long count() {
            return left == null ? 1 : 1 + left.count() + right.count();
        }
    }

    // The children are allocated first, so that no old node ever points to a young one.
    private static Tree build(int depth) {
        if (depth == 0) return new Tree(null, null);
        Tree left = build(depth - 1), right = build(depth - 1);
        return new Tree(left, right);
    }

    private static long buildAndCount(int depth, int treeCount) {
        long sum = 0;
        for (int i = 0; i < treeCount; i++) sum += build(depth).count();
        return sum;
    }

    public static void main(String[] args) {
        int maxDepth = Integer.parseInt(args[0]);
        long sum = buildAndCount(maxDepth + 1, 1);
        Tree longLived = build(maxDepth);
        for (int depth = 4; depth <= maxDepth; depth += 4) sum += buildAndCount(depth, 1 << (maxDepth - depth + 4));
        System.out.println(sum + longLived.count());
        System.out.println("measurement: ".concat(args[1]).concat(" heap cap (MiB)")); // + costs milliseconds to link
    }
}
